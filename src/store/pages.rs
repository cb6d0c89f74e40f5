//! Reads rows straight from the pages of a SQLite file (sqlite.org/fileformat.html), one page at a time. SQLite itself
//! gives up on every page below a damaged one, and on the whole file if its first page is hit.

use std::collections::BTreeMap;

use rusqlite::types::Value;

/// SQLite's default, which we never change.
const PAGE: usize = 4096;
const TABLE_LEAF: u8 = 13;
/// A table without row ids keeps its rows in an index, on inner pages too.
const INDEX_LEAF: u8 = 10;
const INDEX_INNER: u8 = 2;

pub struct Pages<'a>(BTreeMap<usize, &'a [u8]>);

impl<'a> Pages<'a> {
    /// The pages of `file`, or their later versions where `log` has committed them.
    pub fn of(file: &'a [u8], log: &'a [u8]) -> Self {
        let mut pages: BTreeMap<usize, &[u8]> = (1..).zip(file.chunks(PAGE)).collect();
        let (header, frames) = log.split_at_checked(32).unwrap_or_default();
        let mut pending = Vec::new();
        // Frames with another salt are left over from before the log was last emptied.
        for frame in frames.as_chunks::<{ 24 + PAGE }>().0.iter().filter(|frame| frame[8..16] == header[16..24]) {
            pending.push((number(&frame[..4]), &frame[24..]));
            if let size @ 1.. = number(&frame[4..8]) {
                pages.extend(pending.drain(..));
                pages.split_off(&(size + 1));
            }
        }
        Self(pages)
    }

    /// Each with its row id, if it has one. Nothing says which table a row is of.
    pub fn rows(&self) -> impl Iterator<Item = (Option<i64>, Vec<Value>)> {
        let holds_rows = |page: &&&[u8]| page.len() > 12 && matches!(page[0], TABLE_LEAF | INDEX_LEAF | INDEX_INNER);
        self.0.values().filter(holds_rows).flat_map(move |page| {
            let pointers =
                page[if page[0] == INDEX_INNER { 12 } else { 8 }..].as_chunks::<2>().0.iter().take(number(&page[3..5]));
            pointers.filter_map(move |pointer| self.row(page[0], page.get(number(pointer)..)?))
        })
    }

    fn row(&self, kind: u8, cell: &[u8]) -> Option<(Option<i64>, Vec<Value>)> {
        let mut cell = if kind == INDEX_INNER { cell.get(4..)? } else { cell };
        let size = usize::try_from(varint(&mut cell)?).ok().filter(|&size| size < 1 << 20)?;
        let id = if kind == TABLE_LEAF { Some(varint(&mut cell)?) } else { None };
        let (least, most) =
            ((PAGE - 12) * 32 / 255 - 23, if id.is_some() { PAGE - 35 } else { (PAGE - 12) * 64 / 255 - 23 });
        let here = if size <= most {
            size
        } else {
            Some(least + (size - least) % (PAGE - 4)).filter(|&part| part <= most).unwrap_or(least)
        };
        let (mut payload, mut link) = (cell.get(..here)?.to_vec(), &cell[here..]);
        while payload.len() < size {
            link = self.0.get(&number(link.get(..4)?)).filter(|page| page.len() == PAGE)?;
            payload.extend(link[4..].iter().take(size - payload.len()));
        }
        Some((id, values(&payload)?))
    }
}

fn values(record: &[u8]) -> Option<Vec<Value>> {
    let (mut types, mut rest) = record.split_at_checked(usize::try_from(varint(&mut &*record)?).ok()?)?;
    varint(&mut types)?;
    let mut values = Vec::new();
    while !types.is_empty() {
        let kind = usize::try_from(varint(&mut types)?).ok()?;
        let bytes = rest.split_off(
            ..[0, 1, 2, 3, 4, 6, 8, 8, 0, 0].get(kind).copied().or(kind.checked_sub(12).map(|size| size / 2))?,
        )?;
        values.push(match kind {
            0 => Value::Null,
            1..=6 => Value::Integer(
                bytes[1..].iter().fold(i64::from(bytes[0] as i8), |number, &byte| number << 8 | i64::from(byte)),
            ),
            7 => Value::Real(f64::from_be_bytes(bytes.try_into().ok()?)),
            8 | 9 => Value::Integer(kind as i64 - 8),
            _ => Value::Text(String::from_utf8(bytes.to_vec()).ok()?),
        });
    }
    rest.is_empty().then_some(values)
}

fn varint(bytes: &mut &[u8]) -> Option<i64> {
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | i64::from(byte & 127);
        if byte < 128 {
            return Some(value);
        }
    }
    Some(value << 8 | i64::from(*bytes.split_off_first()?))
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, &byte| number << 8 | usize::from(byte))
}
