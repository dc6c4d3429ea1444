//! Reads the project's YAML files and grants, and checks them into plain types.

mod analysis;
mod code;
mod config;
mod consent;
mod dotenv;
mod files;
mod guest;
mod jinja;
mod located;
mod model;
mod paths;
mod policy;
mod python;
mod rule;
mod secrets;
mod section;
mod target;
mod template;
mod text;

pub use analysis::SliceCounter;
pub use code::{Code, Remote};
pub use config::{Budget, Concurrency, Config, ConfigFile, Retries};
pub use consent::Consent;
pub use files::GrantedFile;
pub use guest::{GuestConfig, Limits, MOST_OUTPUT_MB, Role};
pub use located::{LocatedCode, LocatedGuest, Paths};
pub use model::{ModelConfig, Models};
pub use paths::folder_of;
pub use policy::{policy_file, policy_schema, read_policy};
pub use python::PythonPath;
pub use rule::MetricCatalog;
pub use secrets::Variables;
pub use section::{Needs, Section};
pub use target::Target;
pub use template::{JsonTemplate, Placeholders, Template};
pub use text::TextSource;
