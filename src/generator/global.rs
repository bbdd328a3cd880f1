//! One generator for a whole process.

use super::Generator;
use crate::{Result, error::error, fork::PerProcess};
use std::sync::OnceLock;

static GLOBAL: PerProcess<OnceLock<Generator>> = PerProcess::new();

/// Keeps the process's generator open. Dropping it closes that, and hands its worker back.
#[derive(Debug)]
#[must_use = "the generator is closed when this is dropped, so bind it to a name in `main`"]
pub struct Installed(&'static Generator);

impl Generator {
    /// Makes this the generator that [`global`] gives. Keep the result until `main` returns.
    ///
    /// ```
    /// let _ids = casflake::Generator::for_tests().install()?; // or `Generator::from_env()?`
    /// let id = casflake::global()?.next_id()?;
    /// # Ok::<(), casflake::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Config`](crate::ErrorKind::Config) if this process has installed one before, even one that
    /// is now closed. A forked child installs its own.
    pub fn install(self) -> Result<Installed> {
        let slot = GLOBAL.get_or_init(OnceLock::new);
        slot.set(self).map_err(|_| {
            error!(Config, "this process has installed a generator already: use global()")
        })?;
        global().map(Installed)
    }
}

/// The generator that was [installed](Generator::install), from any thread or task.
///
/// # Errors
///
/// [`Config`](crate::ErrorKind::Config) if this process has installed none.
#[inline]
pub fn global() -> Result<&'static Generator> {
    GLOBAL.get_or_init(OnceLock::new).get().ok_or_else(not_installed)
}

#[cold]
fn not_installed() -> crate::Error {
    error!(
        Config,
        "this process has no generator yet: call Generator::from_env()?.install() at its start"
    )
}

impl std::ops::Deref for Installed {
    type Target = Generator;

    fn deref(&self) -> &Generator {
        self.0
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        let _ = self.0.close();
    }
}
