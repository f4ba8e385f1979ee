//! What is sent to a host is what was written, less its annotations, and the oldest Python there can read it.

use std::process::Command;

use crate::support::*;

#[path = "../../../src/python/untyped.rs"]
mod untyped;

/// Python's own parser says what the first file is without annotations, and the second must be that.
const COMPARE: &str = r#"
import ast, sys
class Untyped(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        node.returns = None
        return self.generic_visit(node)
    def visit_arg(self, node):
        return ast.arg(node.arg, None, None)
    def visit_AnnAssign(self, node):
        return ast.Assign([node.target], node.value, None)
    def visit_Assign(self, node):
        return None if getattr(node.targets[0], "id", "").istitle() else node
    def visit_ImportFrom(self, node):
        return None if node.module == "typing" else node
for typed, sent in zip(sys.argv[1::2], sys.argv[2::2]):
    wanted = Untyped().visit(ast.parse(open(typed).read()))
    assert ast.dump(wanted) == ast.dump(ast.parse(open(sent).read())), typed
"#;
const COMPILE: &str = "import sys\nfor path in sys.argv[1:]: compile(open(path).read(), path, 'exec')";

#[test]
fn each_program_compiles_with_the_oldest_python_that_it_promises() {
    let (project, root) = (Project::empty(), source("python/host"));
    let python = |version: &str, script: &str| {
        let mut python = Command::new(source(&format!(".cache/python{version}/bin/python")));
        python.args(["-c", script]);
        python
    };
    let (mut view, mut others, mut comparison) =
        (python("3.8", COMPILE), python("2", COMPILE), python("3.8", COMPARE));
    let files = Vec::from_iter(tree(&root).into_iter().filter(|(path, _)| path.extension().unwrap() == "py"));
    for (path, text) in &files {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        if name.starts_with("view/") {
            view.arg(path);
        } else {
            let sent = project.write(name, untyped::untyped(text)).dir.join(name);
            others.arg(&sent);
            comparison.arg(path).arg(sent);
        }
    }
    assert!(files.len() > 20);
    for mut check in [view, others, comparison] {
        assert_eq!(output(&mut check), "");
    }
}
