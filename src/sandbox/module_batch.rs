//! The modules of many wheels, shared out between compilers. Neighbouring releases have most
//! modules in common, and each of those is compiled once.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use sha2::{Digest, Sha256};

use crate::model::package::python::Python;
use crate::model::trial::step::StepResult;
use crate::sandbox::wheels::FetchedWheel;

/// Where a module is in the compilers' inputs, and so in their outputs.
#[derive(Clone, Copy)]
pub struct Place {
    compiler: usize,
    position: usize,
}

pub struct ModuleBatch {
    /// How many modules each compiler has.
    pub counts: Vec<usize>,
    pub places_by_wheel: Vec<Vec<Place>>,
}

struct Input {
    writer: BufWriter<File>,
    modules: usize,
    bytes: usize,
}

/// One compiler's output, and where each module's two frames are in it.
pub struct CompiledModules {
    file: File,
    spans: Vec<Range<u64>>,
}

pub fn write_frame(writer: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    writer.write_all(&(frame.len() as u32).to_be_bytes())?;
    writer.write_all(frame)
}

pub fn read_frame(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut frame) = ([0; 4], Vec::new());
    reader.read_exact(&mut length)?;
    reader
        .take(u32::from_be_bytes(length).into())
        .read_to_end(&mut frame)?;
    Ok(frame)
}

fn add_to_lightest(inputs: &mut [Input], path: &str, source: &[u8]) -> io::Result<Place> {
    let lightest = inputs
        .iter_mut()
        .enumerate()
        .min_by_key(|(_, input)| input.bytes);
    let (compiler, input) = lightest.expect("there is a compiler");
    write_frame(&mut input.writer, path.as_bytes())?;
    write_frame(&mut input.writer, source)?;
    input.bytes += path.len() + source.len();
    input.modules += 1;
    Ok(Place {
        compiler,
        position: input.modules - 1,
    })
}

impl ModuleBatch {
    /// Writes each distinct module to one of `files`, which are the compilers' inputs.
    pub fn write(wheels: &[FetchedWheel], python: Python, files: Vec<File>) -> StepResult<Self> {
        let mut inputs = Vec::new();
        for file in files {
            inputs.push(Input {
                writer: BufWriter::new(file),
                modules: 0,
                bytes: 0,
            });
        }
        let mut known: HashMap<[u8; 32], Place> = HashMap::new();
        let mut places_by_wheel = Vec::new();
        for wheel in wheels {
            let mut places = Vec::new();
            let add = |path: &str, source: &[u8]| {
                // Bytecode holds its path too.
                let hasher = Sha256::new().chain_update(path).chain_update([0]);
                let key = hasher.chain_update(source).finalize().into();
                let place = match known.get(&key) {
                    Some(place) => *place,
                    None => add_to_lightest(&mut inputs, path, source)?,
                };
                known.insert(key, place);
                places.push(place);
                Ok(())
            };
            wheel.read(python, |opened| opened.modules(add))?;
            places_by_wheel.push(places);
        }
        let mut counts = Vec::new();
        for mut input in inputs {
            input.writer.flush()?;
            counts.push(input.modules);
        }
        Ok(Self {
            counts,
            places_by_wheel,
        })
    }
}

impl CompiledModules {
    pub fn index(file: File, count: usize) -> io::Result<Self> {
        let (mut frames, mut spans) = (BufReader::new(file), Vec::new());
        for _ in 0..count {
            let start = frames.stream_position()?;
            let (_path, _code) = (read_frame(&mut frames)?, read_frame(&mut frames)?);
            spans.push(start..frames.stream_position()?);
        }
        Ok(Self {
            file: frames.into_inner(),
            spans,
        })
    }
}

/// Writes one wheel's bytecode.
pub fn gather(outputs: &[CompiledModules], places: &[Place], file: &File) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    for place in places {
        let output = &outputs[place.compiler];
        let span = &output.spans[place.position];
        let mut frames = vec![0; (span.end - span.start) as usize];
        output.file.read_exact_at(&mut frames, span.start)?;
        writer.write_all(&frames)?;
    }
    writer.flush()
}
