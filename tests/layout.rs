//! Which files in `src/` may import which. Code under `#[cfg(test)]` is free of these rules.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::{
    Attribute, ImplItem, Item, UseTree,
    visit::{self, Visit},
};
use walkdir::WalkDir;

/// A top folder may import only itself and those after it.
const ORDER: [&str; 9] = [
    "cli", "mcp", "report", "ops", "trial", "sandbox", "python", "host", "model",
];

/// A path such as `model::trial`, split at each `::`.
type Segments = Vec<String>;

/// For each file, the other files that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

struct Source {
    /// Relative to `src/`.
    file: String,
    module: Segments,
    mentions: Vec<Mention>,
}

/// A path as it is written, and the module that it is written in.
struct Mention {
    path: Segments,
    within: Segments,
    in_use_item: bool,
}

impl Mention {
    /// The path from the crate's root. A bare `use` is read as relative, so one of another crate
    /// leads no further than the file that it is in.
    fn absolute(&self) -> Option<Segments> {
        let anchored = matches!(self.path[0].as_str(), "crate" | "super" | "self");
        if !anchored && !self.in_use_item {
            return None;
        }
        let mut absolute = self.within.clone();
        for segment in &self.path {
            match segment.as_str() {
                "crate" => absolute.clear(),
                "super" => drop(absolute.pop()),
                "self" => {}
                _ => absolute.push(segment.clone()),
            }
        }
        Some(absolute)
    }

    fn names_docker(&self) -> bool {
        self.path
            .windows(2)
            .any(|pair| pair == ["sandbox", "docker"])
    }

    fn names_clap(&self) -> bool {
        self.path[0] == "clap"
    }
}

/// Gathers the paths of one file.
#[derive(Default)]
struct Reader {
    within: Segments,
    mentions: Vec<Mention>,
    test_modules: Vec<Segments>,
}

impl Reader {
    fn note(&mut self, path: Segments, in_use_item: bool) {
        // Outside a `use`, a lone word is a local name.
        if in_use_item || path.len() > 1 {
            self.mentions.push(Mention {
                path,
                within: self.within.clone(),
                in_use_item,
            });
        }
    }

    fn note_use(&mut self, tree: &UseTree, prefix: &[String]) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.note_use(&path.tree, &with(&path.ident)),
            UseTree::Name(name) => self.note(with(&name.ident), true),
            UseTree::Rename(rename) => self.note(with(&rename.ident), true),
            UseTree::Glob(_) => self.note(prefix.to_vec(), true),
            UseTree::Group(group) => {
                for branch in &group.items {
                    self.note_use(branch, prefix);
                }
            }
        }
    }

    /// syn leaves the arguments of macros and attributes unparsed, so look for `a::b` in them.
    fn note_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut after_separator = false;
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            if let TokenTree::Punct(punct) = &token
                && (punct.as_char(), punct.spacing()) == (':', Spacing::Joint)
                && tokens.next_if(|next| next.to_string() == ":").is_some()
            {
                after_separator = true;
                continue;
            }
            if !std::mem::take(&mut after_separator) {
                self.note(std::mem::take(&mut path), false);
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.note_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.note(path, false);
    }
}

impl Visit<'_> for Reader {
    fn visit_item(&mut self, item: &Item) {
        if !is_test_only(item_attributes(item)) {
            visit::visit_item(self, item);
        } else if let Item::Mod(module) = item {
            let mut path = self.within.clone();
            path.push(module.ident.to_string());
            self.test_modules.push(path);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !is_test_only(impl_item_attributes(item)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.within.push(module.ident.to_string());
        visit::visit_item_mod(self, module);
        self.within.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_use(&item.tree, &[]);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names = path.segments.iter().map(|part| part.ident.to_string());
        self.note(names.collect(), false);
        visit::visit_path(self, path);
    }

    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        self.note_tokens(tokens.clone());
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn item_attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

fn impl_item_attributes(item: &ImplItem) -> &[Attribute] {
    match item {
        ImplItem::Const(item) => &item.attrs,
        ImplItem::Fn(item) => &item.attrs,
        ImplItem::Macro(item) => &item.attrs,
        ImplItem::Type(item) => &item.attrs,
        _ => &[],
    }
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"))
        .filter_map(|attribute| attribute.parse_args::<syn::Ident>().ok())
        .any(|condition| condition == "test")
}

fn module_of(file: &str) -> Segments {
    let stem = file.trim_end_matches(".rs").trim_end_matches("/mod");
    if stem == "lib" {
        return Segments::new();
    }
    stem.split('/').map(String::from).collect()
}

/// Every Rust file in `src/`, but for those that only tests compile.
fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    let mut test_modules = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(&root).unwrap().display().to_string();
        if !file.ends_with(".rs") {
            continue;
        }
        let syntax = syn::parse_file(&fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("cannot parse src/{file}: {error}"));
        let module = module_of(&file);
        let mut reader = Reader {
            within: module.clone(),
            ..Reader::default()
        };
        reader.visit_file(&syntax);
        test_modules.extend(reader.test_modules);
        sources.push(Source {
            file,
            module,
            mentions: reader.mentions,
        });
    }
    sources.retain(|source| {
        !test_modules
            .iter()
            .any(|module| source.module.starts_with(module))
    });
    sources
}

/// The innermost file along a path from the crate's root.
fn file_holding<'a>(path: &[String], sources: &'a [Source]) -> &'a str {
    let innermost = sources
        .iter()
        .filter(|source| path.starts_with(&source.module))
        .max_by_key(|source| source.module.len());
    &innermost.expect("lib.rs holds every path").file
}

fn imports() -> Imports {
    let sources = sources();
    let mut imports = Imports::new();
    for source in &sources {
        let mut files = BTreeSet::new();
        for path in source.mentions.iter().filter_map(Mention::absolute) {
            files.insert(file_holding(&path, &sources).to_owned());
        }
        files.remove(&source.file);
        imports.insert(source.file.clone(), files);
    }
    imports
}

/// Depth first from `file`, which was reached by `trail`. No circle is reachable from `cleared`.
fn find_circle<'a>(
    file: &'a str,
    imports: &'a Imports,
    trail: &mut Vec<&'a str>,
    cleared: &mut BTreeSet<&'a str>,
) -> Option<Vec<&'a str>> {
    if let Some(start) = trail.iter().position(|earlier| *earlier == file) {
        return Some([&trail[start..], &[file]].concat());
    }
    if cleared.contains(file) {
        return None;
    }
    trail.push(file);
    for next in &imports[file] {
        if let Some(circle) = find_circle(next, imports, trail, cleared) {
            return Some(circle);
        }
    }
    trail.pop();
    cleared.insert(file);
    None
}

/// A file's place in `ORDER`, from 1. The crate's roots come before every folder.
fn rank(file: &str) -> Option<usize> {
    if matches!(file, "lib.rs" | "main.rs" | "fuzzing.rs") {
        return Some(0);
    }
    let top = &module_of(file)[0];
    Some(ORDER.iter().position(|folder| folder == top)? + 1)
}

#[track_caller]
fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let imports = imports();
    let mut cleared = BTreeSet::new();
    for file in imports.keys() {
        if let Some(circle) = find_circle(file, &imports, &mut Vec::new(), &mut cleared) {
            panic!("a circle of imports: {}", circle.join(" → "));
        }
    }
}

#[test]
fn imports_between_top_folders_point_one_way() {
    let order = ORDER.join(" > ");
    let mut faults = Vec::new();
    for (file, imported) in imports() {
        let Some(own_rank) = rank(&file) else {
            faults.push(format!("{file} is in none of {order}"));
            continue;
        };
        for other in imported {
            if rank(&other).is_some_and(|other_rank| other_rank < own_rank) {
                faults.push(format!("{file} imports {other}, against {order}"));
            }
        }
    }
    assert_none(&faults);
}

#[test]
fn docker_stays_in_sandbox_and_clap_in_cli() {
    let mut faults = Vec::new();
    for Source { file, mentions, .. } in sources() {
        if !file.starts_with("sandbox/") && mentions.iter().any(Mention::names_docker) {
            faults.push(format!("{file} names sandbox::docker"));
        }
        if !file.starts_with("cli/") && mentions.iter().any(Mention::names_clap) {
            faults.push(format!("{file} names clap"));
        }
    }
    assert_none(&faults);
}
