//! The parts of a text that could be left out.

use std::collections::BTreeSet;
use std::ops::Range;

use ruff_python_ast::{Expr, Stmt, StmtFunctionDef, StmtImport, StmtImportFrom};

use crate::model::syntax::{Nodes, Replacement, Syntax, replaced, span, span_of_all};

/// Replacements that are made together.
pub type Edit = Vec<Replacement>;

/// Stretches of `count` things: all, halves, quarters and so on, and then each pair and each one.
pub fn stretches(count: usize) -> Vec<Range<usize>> {
    let (mut all, mut length) = (Vec::new(), count);
    while length > 2 {
        all.extend(
            (0..count)
                .step_by(length)
                .map(|at| at..count.min(at + length)),
        );
        length = length.div_ceil(2);
    }
    all.extend((2..=count).map(|end| end - 2..end));
    all.extend((0..count).map(|at| at..at + 1));
    all
}

/// Leaves out some of a row of items, with what parts them from the rest.
pub fn without(text: &str, items: &[Range<usize>], gone: Range<usize>) -> Replacement {
    let (start, end) = (items[gone.start].start, items[gone.end - 1].end);
    let bytes = match items.get(gone.end) {
        Some(next) => start..next.start,
        None if gone.start > 0 => items[gone.start - 1].end..end,
        None => start..end + usize::from(text[end..].starts_with(',')),
    };
    (bytes, String::new())
}

pub fn without_statements(syntax: &Syntax, block: &[Stmt], gone: Range<usize>) -> Replacement {
    match gone.len() == block.len() && !std::ptr::eq(block, syntax.body()) {
        true => (span_of_all(block), "pass".into()),
        false => without(syntax.text, &Vec::from_iter(block.iter().map(span)), gone),
    }
}

fn of_row(text: &str, items: impl IntoIterator<Item = Range<usize>>) -> Vec<Edit> {
    let items = Vec::from_iter(items);
    let each = stretches(items.len()).into_iter();
    each.map(|gone| vec![without(text, &items, gone)]).collect()
}

/// Of the lines within `bytes`.
pub fn of_lines(text: &str, bytes: Range<usize>) -> Vec<Edit> {
    let (mut starts, mut at) = (vec![bytes.start], bytes.start);
    for line in text[bytes].split_inclusive('\n') {
        at += line.len();
        starts.push(at);
    }
    let each = stretches(starts.len() - 1).into_iter();
    each.map(|gone| vec![(starts[gone.start]..starts[gone.end], String::new())])
        .collect()
}

fn gone(bytes: Range<usize>) -> Edit {
    vec![(bytes, String::new())]
}

/// A parameter often goes only together with the decorator or the argument that fills it.
fn of_function(syntax: &Syntax, nodes: &Nodes, function: &StmtFunctionDef) -> Vec<Edit> {
    let (text, inside) = (syntax.text, Nodes::of(&function.body));
    let parameters = Vec::from_iter(function.parameters.iter());
    let spans = Vec::from_iter(parameters.iter().map(|it| {
        let stars =
            text[..span(it).start].len() - text[..span(it).start].trim_end_matches('*').len();
        span(it).start - stars..span(it).end
    }));
    let mut edits = Vec::new();
    for (position, parameter) in parameters.iter().enumerate() {
        let (name, end_of_name) = (parameter.name().as_str(), span(parameter.name()).end);
        edits.extend(
            parameter
                .annotation()
                .map(|it| gone(end_of_name..span(it).end)),
        );
        if !inside.uses_of(name).is_empty() || ["self", "cls"].contains(&name) {
            continue;
        }
        let mut alone = vec![without(text, &spans, position..position + 1)];
        let names_it = |decorator: &&_| syntax.text_of(*decorator).replace('-', "_").contains(name);
        let named = Vec::from_iter(function.decorator_list.iter().filter(names_it));
        let bare = function
            .decorator_list
            .iter()
            .filter(|it| named.is_empty() && !it.expression.is_call_expr());
        for decorator in named.iter().copied().chain(bare) {
            edits.push([alone.clone(), gone(span(decorator))].concat());
        }
        for call in nodes.expressions.iter().flat_map(|it| it.as_call_expr()) {
            let is_of_it = matches!(&*call.func, Expr::Name(it) if it.id == *function.name);
            if is_of_it && position < call.arguments.args.len() {
                let arguments =
                    Vec::from_iter(call.arguments.iter_source_order().map(|it| span(&it)));
                alone.push(without(text, &arguments, position..position + 1));
            }
        }
        edits.push(alone);
    }
    let end_of_parameters = span(&*function.parameters).end;
    edits.extend(
        function
            .returns
            .iter()
            .map(|it| gone(end_of_parameters..span(&**it).end)),
    );
    edits.extend(function.decorator_list.iter().map(|it| gone(span(it))));
    edits
}

fn of_statement(syntax: &Syntax, nodes: &Nodes, statement: &Stmt) -> Vec<Edit> {
    let text = syntax.text;
    match statement {
        Stmt::FunctionDef(function) => of_function(syntax, nodes, function),
        Stmt::ClassDef(class) => {
            let mut edits = Vec::from_iter(class.decorator_list.iter().map(|it| gone(span(it))));
            if let Some(bases) = &class.arguments {
                edits.push(gone(span(&**bases)));
                edits.extend(of_row(text, bases.iter_source_order().map(|it| span(&it))));
            }
            edits
        }
        Stmt::Import(it) => of_row(text, it.names.iter().map(span)),
        Stmt::ImportFrom(it) => of_row(text, it.names.iter().map(span)),
        Stmt::With(it) => of_row(text, it.items.iter().map(span)),
        Stmt::If(it) => it
            .elif_else_clauses
            .iter()
            .map(|it| gone(span(it)))
            .collect(),
        Stmt::Try(it) => it.handlers.iter().map(|it| gone(span(it))).collect(),
        Stmt::Assert(it) if it.msg.is_some() => vec![gone(span(&*it.test).end..span(it).end)],
        Stmt::AnnAssign(it) if it.value.is_some() => {
            vec![gone(span(&*it.target).end..span(&*it.annotation).end)]
        }
        Stmt::Assign(it) if it.value.is_call_expr() => {
            vec![gone(span(it).start..span(&*it.value).start)]
        }
        _ => Vec::new(),
    }
}

pub fn of_python(syntax: &Syntax) -> Vec<Edit> {
    let (text, nodes, mut edits) = (syntax.text, syntax.nodes(), Vec::new());
    edits.push(syntax.comments().into_iter().flat_map(gone).collect());
    for block in &nodes.blocks {
        let each = stretches(block.len()).into_iter();
        edits.extend(each.map(|gone| vec![without_statements(syntax, block, gone)]));
    }
    for statement in &nodes.statements {
        edits.extend(of_statement(syntax, &nodes, statement));
    }
    for expression in &nodes.expressions {
        edits.extend(match expression {
            Expr::Call(it) => of_row(text, it.arguments.iter_source_order().map(|it| span(&it))),
            Expr::List(it) => of_row(text, it.iter().map(span)),
            Expr::Tuple(it) => of_row(text, it.iter().map(span)),
            Expr::Set(it) => of_row(text, it.iter().map(span)),
            Expr::Dict(it) => of_row(text, it.iter().map(span)),
            Expr::StringLiteral(it)
                if syntax.text_of(it).ends_with("\"\"\"")
                    || syntax.text_of(it).ends_with("'''") =>
            {
                let (bytes, own) = (span(it), syntax.text_of(it));
                let inner = own.find('\n').zip(own.rfind('\n'));
                inner.map_or(Vec::new(), |(first, last)| {
                    of_lines(text, bytes.start + first + 1..bytes.start + last + 1)
                })
            }
            _ => continue,
        });
    }
    edits
}

/// Leaves out, all at once, the outermost statements that `is_needless`.
fn of_all(syntax: &Syntax, is_needless: impl Fn(&Stmt) -> bool) -> Edit {
    let mut edit: Edit = Vec::new();
    for block in syntax.nodes().blocks {
        if edit.iter().any(|it| it.0.contains(&span(&block[0]).start)) {
            continue;
        }
        let mut at = 0;
        for run in block.chunk_by(|one, next| is_needless(one) == is_needless(next)) {
            edit.extend(
                is_needless(&run[0]).then(|| without_statements(syntax, block, at..at + run.len())),
            );
            at += run.len();
        }
    }
    edit
}

pub fn of_unreached(syntax: &Syntax, reached: &BTreeSet<u32>) -> Edit {
    of_all(syntax, |statement| {
        let lines = syntax.line_of(span(statement).start)..=syntax.line_of(span(statement).end);
        reached.range(lines).next().is_none()
            && !statement.is_global_stmt()
            && !statement.is_nonlocal_stmt()
    })
}

/// The names that a statement is there to bind, if it does nothing else that can be seen here.
fn bound_by(statement: &Stmt) -> Vec<&str> {
    match statement {
        Stmt::Import(StmtImport { names, .. }) | Stmt::ImportFrom(StmtImportFrom { names, .. }) => {
            let bound = names
                .iter()
                .map(|it| it.asname.as_ref().unwrap_or(&it.name));
            bound.flat_map(|name| name.split('.').next()).collect()
        }
        Stmt::FunctionDef(it) => vec![it.name.as_str()],
        Stmt::ClassDef(it) => vec![it.name.as_str()],
        Stmt::Assign(it) if let [Expr::Name(name)] = &it.targets[..] => vec![name.id.as_str()],
        _ => Vec::new(),
    }
}

fn used_names(syntax: &Syntax) -> BTreeSet<String> {
    let names = syntax
        .nodes()
        .expressions
        .into_iter()
        .flat_map(Expr::as_name_expr);
    names
        .filter(|it| it.ctx.is_load())
        .map(|it| it.id.to_string())
        .collect()
}

/// `new` without what only the part that it lacks of `old` had use for.
pub fn without_what_is_left_over(old: &str, mut new: String) -> String {
    let was_used = Syntax::of(old).as_ref().map(used_names).unwrap_or_default();
    while let Some(syntax) = Syntax::of(&new) {
        let used = used_names(&syntax);
        let edit = of_all(&syntax, |statement| {
            let names = bound_by(statement);
            names.iter().any(|it| was_used.contains(*it))
                && !names.iter().any(|it| used.contains(*it))
        });
        match replaced(&new, &edit).filter(|_| !edit.is_empty()) {
            Some(shorter) => new = shorter,
            None => break,
        }
    }
    new
}
