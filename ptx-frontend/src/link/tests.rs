use super::*;
use crate::syntax::parse;

fn link(texts: &[&str]) -> Result<Program> {
    let module = |(index, text)| parse(format!("m{index}"), format!(".version 8.0\n.target sm_90\n{text}")).unwrap();
    Program::link(texts.iter().enumerate().map(module).collect())
}

/// The module that defines what `name` means in `module`.
fn home(program: &Program, module: u32, name: &str) -> u32 {
    match program.resolve(ModuleId(module), name).unwrap() {
        Symbol::Function(id) => program.function_module(id).0,
        Symbol::Variable(id) => program.variable_module(id).0,
    }
}

#[test]
fn the_strongest_definition_wins() {
    let program = link(&[
        ".extern .func f(); .weak .func w() {} .weak .func s() {} .common .global .u8 c[4]; .extern .global .u32 v;",
        ".visible .func f() {} .weak .func w() {} .visible .func s() {} .common .global .u8 c[8]; .visible .global .u32 v;",
    ])
    .unwrap();
    assert_eq!(["f", "w", "s", "c", "v"].map(|name| home(&program, 0, name)), [1, 0, 1, 1, 1]);
    assert_eq!((program.functions().len(), program.variables().len()), (3, 2));
}

#[test]
fn local_names_stay_in_their_module() {
    let program = link(&[".func f(); .func f() {} .global .u32 v;", ".func f() {} .visible .global .u32 v;"]).unwrap();
    for module in 0..2 {
        assert_eq!([home(&program, module, "f"), home(&program, module, "v")], [module; 2]);
    }
}

#[test]
fn an_alias_is_its_target() {
    let program = link(&[".func f() {} .visible .func g(); .alias g, f;", ".extern .func g();"]).unwrap();
    assert_eq!(program.resolve(ModuleId(1), "g"), program.resolve(ModuleId(0), "f"));
}

#[test]
fn a_missing_function_fails_only_when_it_is_used() {
    let program = link(&[".extern .func f(); .entry k() {}"]).unwrap();
    assert!(program.kernel("k").is_some() && program.kernel("f").is_none());
    assert!(program.function(FunctionId(0)).parse_body().unwrap_err().cause().contains("`f` is declared but not"));
}

#[test]
fn conflicts_name_both_places() {
    let twice = link(&[".visible .func f() {}", "\n.visible .func f() {}"]).unwrap_err();
    assert_eq!((twice.file(), twice.line()), (Some("m1"), Some(4)));
    assert_eq!(twice.cause(), "`f` is defined twice; it first appears at m0:3");
    assert!(link(&[".visible .func f() {}", ".extern .global .u32 f;"]).unwrap_err().cause().contains("both"));
    assert!(link(&[".global .u64 p = q;"]).unwrap_err().cause().contains("`q`"));
}
