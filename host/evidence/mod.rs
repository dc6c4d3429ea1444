//! The data types that every other module shares. Nothing here does I/O.

mod analysis;
pub mod artifacts;
mod canonical;
mod case;
mod conversation;
mod digest;
mod error;
mod event;
mod event_stream;
mod execution;
mod failure_group;
mod field_path;
mod http;
mod input_file;
mod json;
mod judgment;
mod label;
mod model;
mod model_text;
mod observations;
mod printed_list;
mod reasoning;
mod run;
mod shard;
mod spending;
mod standard_streams;
mod text;

pub use analysis::{Analysis, GLOBAL, MetricKind, MetricSpec, REGRESSION, SliceKey, Source};
pub use canonical::{canonical, is_integer};
pub use case::{Case, RowsHasher, Suite, WrittenCase};
pub use conversation::{
    CalledTool, ChatMessage, Conversation, ENVIRONMENT_STATE, Ending, EpisodeSetup, Speaker,
    ToolOutput,
};
pub use digest::{Digest, Hasher};
pub use error::{BadInput, Halt, Stopped, nearest, suggest};
pub use event::{Event, ProvisionalMetric, Totals};
pub use event_stream::{StreamEvent, stream_events};
pub use execution::{
    Artifact, Attempt, Execution, ExecutionStatus, Failure, FailureKind, Retry, Usage,
};
pub use failure_group::{Cause, FailureGroup, FailureGroupBuilder};
pub use field_path::{FieldPath, find_member};
pub use input_file::{Attachment, CASE_FOLDER, FILE_KEY, InputFile, Part};
pub use json::{as_text, normalized_json, parse_json, rough_bytes, schema_validator};
pub use judgment::{Judgment, JudgmentStatus, Tally};
pub use label::{Answer, Label, LabelledAnswer, Retirement};
pub use observations::{Costs, Layout, Observations, Outcome};
pub use printed_list::list_in;
pub use reasoning::{WHOLE_REPLY, final_answer, whole_replies, with_reasoning, without_reasoning};
pub use run::{
    CaseRecord, Completeness, Criterion, JudgmentRecord, Look, Manifest, OnError, Provenance, Run,
    RunStatus, StepChecks,
};
pub use shard::Shard;
pub use spending::{Price, Spending, Spent};
pub use text::{
    abridged, acts_on_display, case_folded, count_of, normalized, printable, shortened, visible,
    visible_lines, without_log_commands,
};

pub use http::{HttpRequest, HttpResponse, TransportError};
pub use model::{
    Finish, Message, ModelCall, ModelReply, ModelRequest, ReplyFormat, Tool, ToolCall, ToolChoice,
    TranscriptEntry,
};

pub use model_text::{json_in, objects_in};
pub use standard_streams::{failed_exit, printed_answer};
