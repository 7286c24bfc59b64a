//! What the JDK calls classes, methods and threads.

use tailcone_jfr::{Object, Result, Value};

/// The types in a JVM descriptor. `length` goes into the first pair of brackets.
fn types_in(mut descriptor: &str, mut length: &str) -> Vec<String> {
    let mut types = Vec::new();
    while !descriptor.is_empty() {
        let element = descriptor.trim_start_matches('[');
        let brackets: String =
            (element.len()..descriptor.len()).map(|_| format!("[{}]", std::mem::take(&mut length))).collect();
        let mut letters = element.chars();
        let letter = letters.next();
        descriptor = letters.as_str();
        let name = match letter {
            Some('L') => {
                let name;
                (name, descriptor) = descriptor.split_once(';').unwrap_or((descriptor, ""));
                name
            }
            Some('B') => "byte",
            Some('C') => "char",
            Some('D') => "double",
            Some('F') => "float",
            Some('I') => "int",
            Some('J') => "long",
            Some('S') => "short",
            Some('Z') => "boolean",
            _ => "<unknown-descriptor-type>",
        };
        types.push(name.replace('/', ".") + &brackets);
    }
    types
}

/// A string field, or `null`.
pub fn text_of(owner: &Value, field: &str) -> Result<String> {
    Ok(owner.get(field)?.into_str().map_or("null".into(), Into::into))
}

/// As `java.lang.String`, or `byte[LENGTH]`.
pub fn class(class: &Value, length: &str) -> Result<String> {
    let name = text_of(class, "name")?;
    Ok(if name.starts_with('[') { types_in(&name, length).swap_remove(0) } else { name.replace('/', ".") })
}

/// The name of a method's class, or of a loader's.
pub fn type_of(owner: &Value) -> Result<String> {
    Ok(text_of(&owner.get("type")?, "name")?.replace('/', "."))
}

/// As `java.util.HashMap.put(Object, Object)`.
pub fn method(method: &Value) -> Result<String> {
    let descriptor = text_of(method, "descriptor")?;
    let parameters = descriptor.strip_prefix('(').and_then(|rest| rest.rsplit_once(')')).map_or("", |split| split.0);
    let parameters = types_in(parameters, "");
    let simple: Vec<_> = parameters.iter().filter_map(|name| name.rsplit('.').next()).collect();
    Ok(format!("{}.{}({})", type_of(method)?, text_of(method, "name")?, simple.join(", ")))
}

/// Its name, what kind of id it goes by, and that id.
pub fn thread(thread: &Value) -> Result<(String, &'static str, i64)> {
    let is_java = thread.get("javaThreadId")?.as_i64().is_some_and(|id| id > 0);
    let (name, id) = if is_java { ("javaName", "javaThreadId") } else { ("osName", "osThreadId") };
    Ok((text_of(thread, name)?, id, thread.get(id)?.as_i64().unwrap_or(-1)))
}

/// The last part of a type's name, which is the same in all versions of the format.
pub fn simple(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The simple name of a struct's type, if that is one of the JDK's.
pub fn kind<'a>(object: &Object<'a>) -> &'a str {
    let name = object.declared().name.as_str();
    ["jdk.types.", "java.lang.", "com.oracle.jfr.types."]
        .iter()
        .find_map(|package| name.strip_prefix(package))
        .unwrap_or("")
}

/// A stack's frames, without those that their producer has marked as none of the program's.
pub fn frames<'a>(stack: &Value<'a>) -> Result<impl Iterator<Item = Result<Value<'a>>> + use<'a>> {
    let all = if let Value::Array(frames) = stack.get("frames")? { Some(frames) } else { None };
    let is_foreign = |frame: &Value| matches!(frame.get("javaFrame"), Ok(Value::Bool(false)));
    Ok(all.into_iter().flatten().filter(move |frame| !frame.as_ref().is_ok_and(is_foreign)))
}
