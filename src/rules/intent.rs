//! The intents of `rules/intents.toml` and `rules/edits.toml` that the code gives a meaning to.

macro_rules! intents {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Intent {
            $($variant,)*
        }

        impl Intent {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

intents! {
    FileEdit = "file:edit",
    FileDelete = "file:delete",
    GitRestore = "git:restore",
    GitSync = "git:sync",
    GitOther = "git:other",
    Dependency = "dep:",
    Install = "dep:install",
    LintFix = "lint:fix",
    Lint = "lint:run",
    Format = "format:run",
    Test = "test:run",
    Migrate = "db:migrate",
    Generate = "build:generate",
    Build = "build:run",
    Request = "net:request",
    SetVariable = "env:set",
    ConfigFile = "config:file",
    Manifest = "dep:file",
}

/// A name that ends in a colon stands for all that start so.
impl PartialEq<Intent> for String {
    fn eq(&self, intent: &Intent) -> bool {
        self == intent.name() || intent.name().ends_with(':') && self.starts_with(intent.name())
    }
}
