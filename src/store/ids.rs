//! How ids and keys are stored.

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use crate::model::{AdviceId, AuditId, CheckoutId, EpisodeId, ProjectId, StepId};
use crate::support::key::Key;

macro_rules! as_integer {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(assign)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }
    )*};
}

as_integer!(Key, EpisodeId, ProjectId, CheckoutId, AdviceId, AuditId, StepId);
