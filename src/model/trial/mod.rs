//! One trial as data: the experiment, its runs, the verdict and the record.

pub mod audit;
pub mod caution;
pub mod document;
pub mod envelope;
pub mod experiment;
pub mod factors;
pub mod facts;
pub mod failure_text;
pub mod matching;
pub mod observation;
pub mod older;
pub mod outcome;
pub mod output_match;
pub mod reading;
pub mod record;
pub mod refusal;
pub mod replayed;
pub mod resources;
pub mod run;
pub mod safe_names;
pub mod side_trial;
pub mod step;
pub mod test_results;
pub mod traceback;
pub mod transcript_match;
pub mod verdict;
