//! What a process outside the sandbox gets from the user's environment and from `.env`.

use std::collections::BTreeMap;

use crate::net::Redactor;
use crate::project::Variables;

pub struct Surroundings {
    /// The variables of `.env` that the environment lacks.
    pub environment: BTreeMap<String, String>,
    /// Knows every variable that seems to be a secret.
    pub redactor: Redactor,
    /// The variables of `.env`, without their secrets, for a system's digest.
    pub settings_from_file: BTreeMap<String, String>,
}

impl Surroundings {
    pub fn of(variables: &Variables) -> Self {
        let mut environment = variables.from_file.clone();
        environment.retain(|name, _| std::env::var_os(name).is_none());
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let secrets: Vec<String> = (inherited.chain(variables.from_file.clone()))
            .flat_map(|(name, value)| Variables::secrets_in(&name, value.trim()))
            .collect();
        let redactor = Redactor::new(secrets.iter().map(String::as_str));
        let settings_from_file: BTreeMap<String, String> = (variables.from_file.keys())
            .map(|name| (name.clone(), redactor.text(&variables.get(name).unwrap_or_default())))
            .collect();
        Self { environment, redactor, settings_from_file }
    }
}
