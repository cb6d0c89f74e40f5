//! Labelled secrets in any syntax, tokens of known services, and the harmless code that looks like either.

use crate::privacy::{Syntax, holds_certain_secret, record, redact, redact_as};
use crate::rules::CREDENTIALS;
use crate::tests::BUILT_IN;

#[path = "../it/syntaxes.rs"]
mod syntaxes;
use syntaxes::{BARE, IN_EXPRESSION, QUOTED};

const LABELS: &[&str] = &[
    "password",
    "DB_PASSWORD",
    "dbPassword",
    "PGPASSWORD",
    "MYSQL_PWD",
    "pwd",
    "passphrase",
    "DB_PASS",
    "SSHPASS",
    "requirepass",
    "masterauth",
    "rootpw",
    "SECRET_KEY_BASE",
    "client_secret",
    "JWT_SECRET",
    "ENCRYPTION_KEY",
    "RAILS_MASTER_KEY",
    "apiKey",
    "APIKey",
    "x-api-key",
    "X-Auth-Key",
    "auth-key",
    "access_token",
    "GITHUB_TOKEN",
    "_authToken",
    "spring.datasource.password",
    "PASSWORD_2",
    "DB_PASSWORD_PROD",
    "aws_secret_access_key",
    "Пароль",
];

fn values(random: &mut fastrand::Rng) -> Vec<String> {
    let mut of = |length, alphabet: &str| {
        (0..length).map(|_| random.choice(alphabet.chars().collect::<Vec<_>>()).unwrap()).collect()
    };
    let mut values: Vec<String> =
        vec![of(32, "0123456789abcdef"), of(20, "abcdefghijkXYZ0123456789"), of(8, "123456789")];
    values.push(of(22, "abcdefghijkLMNOPQ0123456789+") + "==");
    let fixed = [
        "purpleelephantcarpet",
        "swordfish",
        "Maplemoon63",
        "two.words.42",
        "correct-horse-battery",
        "Tr0ub4dor!x#9",
        "blue_river_stone",
        "grüßGott77",
    ];
    values.extend(fixed.map(String::from));
    values
}

#[test]
fn no_label_syntax_or_value_leaks() {
    let (mut random, mut leaks, mut count) = (fastrand::Rng::with_seed(1), Vec::new(), 0);
    for label in LABELS {
        for (forms, is_quoted) in [(BARE, false), (QUOTED, true), (IN_EXPRESSION, true)] {
            for form in forms {
                let mut values = values(&mut random);
                values.extend((forms == QUOTED).then(|| "correct horse battery staple".into()));
                for value in values {
                    let text = form
                        .replace("ENV", "env")
                        .replace("ParameterV", "Parameterv")
                        .replace('V', "\0")
                        .replace('L', label)
                        .replace('\0', &value);
                    for syntax in [Syntax::Unknown, Syntax::Code].into_iter().take(1 + usize::from(is_quoted)) {
                        let clean = redact_as(&text, syntax, &BUILT_IN);
                        let pieces = [
                            &value[..value.floor_char_boundary(6)],
                            &value[value.floor_char_boundary(value.len() - 6)..],
                        ];
                        count += 1;
                        if pieces.iter().any(|piece| clean.contains(piece))
                            || redact_as(&clean, syntax, &BUILT_IN) != clean
                        {
                            leaks.push(format!("{clean:?} {syntax:?}"));
                        }
                    }
                }
            }
        }
    }
    random.shuffle(&mut leaks);
    assert!(leaks.is_empty(), "{} of {count}:\n{}", leaks.len(), leaks[..leaks.len().min(60)].join("\n"));
    println!("{count} forms");
}

#[test]
fn a_plain_word_before_a_bar_does_not_hide_a_secret() {
    for (start, rest) in [("no", "hunter2"), ("a", "Kq7!vz"), ("set", "marmot"), ("on", "x:Tr0ub4")] {
        assert!(!redact(&format!("DB_PASSWORD='{start}|{rest}'"), &BUILT_IN).contains(rest), "{start}|{rest}");
    }
    for harmless in ["'password' => 'required|string|min:8|max:255|confirmed',", "password: string|null"] {
        assert_eq!(redact(harmless, &BUILT_IN), harmless);
    }
}

#[test]
fn a_weaker_label_needs_a_likelier_value() {
    let hex = "9f3c1a7be2d04c55a1b8e6f7d2c90a41";
    for form in [
        "token: V",
        "key = 'V'",
        "STRIPE_KEY=V",
        "curl -H 'Authorization: OAuth V' x",
        "Authorization: Custom V",
        "Bearer V",
        "curl -H \"Cookie: theme=dark; connect.sid=V\" x",
        "curl --cookie 'a=V' x",
        "curl -u V: x",
        "https://x/?sig=V",
        "PHPSESSID=V",
        "SECRET_ID=V",
        "credentials:\n  github: V",
        "api_keys:\n  - V",
        "deploy with the token V please",
        "密码是V",
        "salt = \"V\"",
        "Incorrect API key provided: V",
        "the password for the staging db is V",
        "machine h login me password V",
        "my api key is V",
    ] {
        let clean = redact(&form.replace('V', hex), &BUILT_IN).into_owned();
        assert!(!clean.contains(&hex[..8]) && !clean.contains(&hex[24..]), "{clean}");
    }
}

#[test]
fn an_odd_word_beside_a_label_is_a_secret_in_any_syntax() {
    for form in [
        "parser.add_argument('--password', default='V')",
        "public string ApiKey { get; set; } = \"V\";",
        "mapOf(\"api_key\" to \"V\")",
        "page.getByLabel('Password').fill('V')",
        "INSERT INTO users (name, password) values ('admin', 'V')",
        "| Password | V |",
        "use V as the password",
        "echo V > secrets/db_password.txt",
        "[\"CMD\", \"redis-cli\", \"-a\", \"V\"]",
        "<string name=\"api_key\" translatable=\"false\">V</string>",
    ] {
        for value in ["9f3c1a7be2d04c55a1b8e6f7d2c90a41", "Maplemoon63", "two.words.42", "purpleelephantcarpet"] {
            assert_eq!(redact(&form.replace('V', value), &BUILT_IN), form.replace('V', "[REDACTED]"));
        }
    }
    for value in [
        "$ecretword",
        "{Zx!9#kq}",
        "%sX9!kqp",
        "/k3+Qz!9w",
        "k9(Lm)2qz",
        "Summer(2024)",
        "my_secret_password",
        "x7;Qp=2mv",
    ] {
        assert_eq!(redact(&format!("password={value}"), &BUILT_IN), "password=[REDACTED]");
    }
}

#[test]
fn redacting_a_stored_record_leaves_the_words_that_it_is_found_by() {
    let lines = ["+ command: redis-server --requirepass postgres", "+ password: |", "+ swordfish"];
    let mut record = serde_json::json!({"diagnostics": [{"text": "cannot reach postgres"}], "fix": {"edits": [{"file": "a.yml", "lines": lines}]}});
    assert!(record::redact(&mut record, &BUILT_IN));
    let kept = ["cannot reach postgres", "--requirepass [REDACTED]", "\"+ [REDACTED]\""];
    assert!(kept.iter().all(|text| record.to_string().contains(text)), "{record}");
}

#[test]
fn harmless_text_is_left_alone() {
    let anywhere = [
        "password=os.getenv(\"DB_PASSWORD\")",
        "client = OpenAI(api_key=api_key)",
        "credentials: \"include\"",
        "tokenizer(text, pad_token=\"<pad>\")",
        "docker run --user 1000:1000 img",
        "password: ${DB_PASSWORD}",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        "PGPASSWORD=\"$PW\" psql",
        "password = var.db_password",
        "secret = settings.SECRET_KEY",
        "password: string;",
        "password: Optional[str] = None",
        "max_tokens=4096",
        "password_file: /run/secrets/db",
        "private_key: ~/.ssh/id_ed25519",
        "secretName: tls-cert",
        "id-token: write",
        "secrets: inherit",
        "docker login --password-stdin -u me",
        "psql --no-password shop",
        "src/auth/token.go:12:5: undefined: Parse",
        "npm run auth:generate",
        "use crate::token::Kind;",
        "SyntaxError: Unexpected token 'export'",
        "invalid token: unexpected end of input",
        "KeyError: 'API_KEY'",
        "FATAL: password authentication failed for user \"app\"",
        "fatal: could not read Password for 'https://example.com': terminal prompts disabled",
        "Error: the password is required",
        "\"password\": \"Enter your password\",",
        "fields = [\"username\", \"password\", \"email\"]",
        "api_key = os.environ[\"OPENAI_API_KEY\"]",
        "token = response.json()[\"access\"]",
        "headers = {\"Authorization\": f\"Bearer {token}\"}",
        "const CACHE_KEY = 'user-preferences';",
        "key: 'created_at'",
        "password = getpass(\"Password: \")",
        "if not password:\n    raise Missing",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db",
        "secrets \"db-creds\" not found",
        "token_type: bearer",
        "git checkout 3f2a9c81d07b5e6f3f2a9c81d07b5e6f3f2a9c81",
        "npm_config_registry",
        "sk-learn-is-a-library-for-python",
        "bypass=everything",
        "password: userPassword,",
        "<input type=\"password\" name=\"password\" />",
        "PASSWORD=\nUSER=admin",
        "\"jsonwebtoken\": \"^9.0.2\",",
        "pyjwt==2.10.1",
        "auth = OAuth2PasswordBearer(tokenUrl=\"token\")",
        "'password' => 'required|min:8',",
        "error: unexpected token: identifier",
        "apiKey: process.env.API_KEY!,",
        "password: !Ref DBPassword",
        "auth was mended in 6da1abe6",
        "API_KEY= tool run",
        "docker run -e POSTGRES_PASSWORD postgres:16",
        "user.set_password(data[\"password1\"])",
        "auth.ts(5,9): error TS2345: Argument of type 'Uint8Array'",
        "if auth && shouldFallbackToV1AfterV2ProbeError(err) {",
    ];
    let in_code = [
        "token = lexer.current",
        "password = form.cleaned",
        "secret: SecretStr",
        "login(user, password=entered)",
        "let api_key = found;",
    ];
    let anywhere = anywhere.iter().flat_map(|text| [(text, Syntax::Unknown), (text, Syntax::Code)]);
    let all = anywhere.chain(in_code.iter().map(|text| (text, Syntax::Code)));
    let ruined: Vec<_> = all
        .map(|(text, syntax)| (redact_as(text, syntax, &BUILT_IN), text))
        .filter(|(clean, text)| clean != *text)
        .collect();
    assert!(ruined.is_empty(), "{ruined:#?}");
}

#[test]
fn a_token_is_known_by_its_start() {
    let mut random = fastrand::Rng::with_seed(1);
    for (prefix, length) in CREDENTIALS.prefixes.iter().map(|format| format.split_once(':').unwrap()) {
        let rest: String = (2..length.parse::<usize>().unwrap().max(20)).map(|_| random.digit(36)).collect();
        let text = format!("see https://example.com/{prefix}a1{rest}.");
        assert_eq!(redact(&text, &BUILT_IN), "see https://example.com/[REDACTED].");
        assert!(holds_certain_secret(&text, &BUILT_IN), "{text}");
    }
}
