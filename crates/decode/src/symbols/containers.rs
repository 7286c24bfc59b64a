//! What an allocation was for, where the standard library's frames above it show that.

use super::Function;
use super::function::outside_brackets;

struct Container {
    name: &'static str,
    /// How the names of its functions start.
    paths: &'static [&'static str],
    /// Where they are written, for Rust functions that have lost their namespace.
    files: &'static [&'static str],
    /// How many type arguments are worth showing.
    arguments: usize,
    /// The containers that it is built on, whose allocations are really its own.
    built_on: &'static [&'static str],
}

const fn container(name: &'static str, arguments: usize, paths: &'static [&'static str]) -> Container {
    Container { name, paths, files: &[], arguments, built_on: &[] }
}

#[rustfmt::skip]
const CONTAINERS: &[Container] = &[
    Container { files: &["/alloc/src/vec/", "/alloc/src/raw_vec"], ..container("Vec", 1, &["alloc::vec::", "alloc::raw_vec::"]) },
    Container { files: &["/alloc/src/string.rs", "/alloc/src/str.rs"], built_on: &["Vec"], ..container("String", 0, &["alloc::string::", "alloc::str::"]) },
    Container { files: &["/vec_deque/"], built_on: &["Vec"], ..container("VecDeque", 1, &["alloc::collections::vec_deque::"]) },
    Container { files: &["/alloc/src/boxed.rs"], ..container("Box", 1, &["alloc::boxed::"]) },
    Container { files: &["/alloc/src/sync.rs"], built_on: &["Box"], ..container("Arc", 1, &["alloc::sync::"]) },
    Container { files: &["/alloc/src/rc.rs"], built_on: &["Box"], ..container("Rc", 1, &["alloc::rc::"]) },
    Container { files: &["/btree/set.rs"], built_on: &["BTreeMap"], ..container("BTreeSet", 1, &["alloc::collections::btree::set::"]) },
    Container { files: &["/collections/btree/"], built_on: &["Box"], ..container("BTreeMap", 2, &["alloc::collections::btree::"]) },
    Container { files: &["/hash/set.rs"], built_on: &["HashMap"], ..container("HashSet", 1, &["std::collections::hash::set::", "hashbrown::set::"]) },
    Container { files: &["/hash/map.rs", "/hashbrown-"], ..container("HashMap", 2, &["std::collections::hash::map::", "hashbrown::"]) },
    container("std::string", 0, &["std::basic_string<char,", "std::string::"]),
    container("std::vector", 1, &["std::vector<", "std::_Vector_base<"]),
    container("std::deque", 1, &["std::deque<", "std::_Deque_base<"]),
    container("std::list", 1, &["std::list<", "std::_List_base<"]),
    container("std::map", 2, &["std::map<"]),
    container("std::multimap", 2, &["std::multimap<"]),
    container("std::set", 1, &["std::set<"]),
    container("std::unordered_map", 2, &["std::unordered_map<"]),
    container("std::unordered_set", 1, &["std::unordered_set<"]),
    container("std::shared_ptr", 1, &["std::make_shared<", "std::shared_ptr<"]),
    container("std::unique_ptr", 1, &["std::make_unique<"]),
];

/// The innermost container among `callers`, which are innermost first, such as `Vec<Order>`.
pub fn name<'a>(callers: impl Iterator<Item = &'a Function>) -> Option<String> {
    let mut found: Option<(&Container, Option<Vec<String>>)> = None;
    for function in callers.take_while(|function| function.is_runtime()) {
        let owner = function.owner().replace("__cxx11::", "").replace("std::__1::", "std::");
        let by_path = CONTAINERS.iter().find(|container| container.paths.iter().any(|path| owner.starts_with(path)));
        let Some(container) =
            by_path.or_else(|| CONTAINERS.iter().find(|container| function.is_in_file(container.files)))
        else {
            continue;
        };
        let arguments = container.arguments_in(&owner, function);
        match &mut found {
            Some((inner, known)) if inner.name == container.name => *known = known.take().or(arguments),
            // A string's own buffer is bytes. Any other vector below it belongs to an iterator or a formatter.
            Some((_, Some(known))) if container.name == "String" && known != &["u8"] => break,
            Some((inner, _)) if !container.built_on.contains(&inner.name) => break,
            _ => found = Some((container, arguments)),
        }
    }
    found.map(|(container, arguments)| match arguments {
        Some(arguments) => format!("{}<{}>", container.name, arguments.join(", ")),
        None => container.name.into(),
    })
}

impl Container {
    fn is_rust(&self) -> bool {
        !self.files.is_empty()
    }

    fn arguments_in(&self, owner: &str, function: &Function) -> Option<Vec<String>> {
        let (owner_type, _) = owner.split_once('<').unwrap_or_default();
        let arguments = type_arguments(owner);
        let is_placeholder =
            |argument: &&str| argument.len() == 1 && argument.chars().all(|letter| letter.is_ascii_uppercase());
        let names_this = owner_type.rsplit("::").next().is_some_and(|last| last.trim_start_matches("Raw") == self.name);
        let arguments = if !self.is_rust() || names_this && !arguments.iter().any(is_placeholder) {
            arguments
        } else if names_this || self.has_own_arguments_first(function) {
            type_arguments(function.instance.as_ref()?)
        } else {
            return None;
        };
        let shown = arguments.get(..self.arguments).filter(|shown| !shown.is_empty())?;
        Some(shown.iter().map(|argument| self.tidy(argument)).collect())
    }

    /// For a function known only by its last name: whether it is surely a method of the container itself.
    fn has_own_arguments_first(&self, function: &Function) -> bool {
        let Some(instance) = function.instance.as_ref().filter(|&instance| *instance == function.name) else {
            return false;
        };
        let after_own = type_arguments(instance).get(self.arguments).copied();
        match after_own {
            Some(next) => next.ends_with("::Global") && self.arguments == 1 || next.ends_with("::RandomState"),
            None => instance.starts_with("new<") && self.arguments == 1,
        }
    }

    /// A type as people write it: without allocators, and for Rust without module paths.
    fn tidy(&self, name: &str) -> String {
        let name = name.replace("alloc::alloc::Global", "").replace(", >", ">");
        if self.is_rust() {
            let words =
                name.split_inclusive(|character: char| !(character.is_alphanumeric() || "_:".contains(character)));
            return words.map(|word| word.rsplit("::").next().unwrap_or(word)).collect();
        }
        let Some((head, _)) = name.split_once('<').filter(|_| name.ends_with('>')) else { return name };
        let is_default = |argument: &&str| {
            ["std::allocator<", "std::char_traits<", "std::less<", "std::default_delete<"]
                .iter()
                .any(|default| argument.starts_with(default))
        };
        let arguments: Vec<_> = type_arguments(&name)
            .into_iter()
            .filter(|argument| !is_default(argument))
            .map(|argument| self.tidy(argument))
            .collect();
        format!("{head}<{}>", arguments.join(", ")).replace("std::basic_string<char>", "std::string")
    }
}

/// What stands in the first angle brackets of a name.
fn type_arguments(name: &str) -> Vec<&str> {
    let Some((_, inside)) = name.split_once('<') else { return Vec::new() };
    let (mut arguments, mut start) = (Vec::new(), 0);
    for (index, character) in outside_brackets(inside) {
        let closes = character == '>' && !inside[..index].ends_with('-');
        if closes || character == ',' {
            arguments.push(inside[start..index].trim());
            start = index + 1;
        }
        if closes {
            break;
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is its name, then perhaps `|` and its name in the debug info.
    fn check(frames: &[&str], expected: Option<&str>) {
        let function = |frame: &&str| {
            let (name, instance) =
                frame.split_once('|').map_or((*frame, None), |(name, instance)| (name, Some(instance.into())));
            Function { instance, ..Function::named(name.into(), "app".into()) }
        };
        assert_eq!(name(frames.iter().map(function).collect::<Vec<_>>().iter()).as_deref(), expected, "{frames:?}");
    }

    #[test]
    fn rust_containers() {
        let inner = "alloc::raw_vec::RawVecInner<A>::finish_grow|finish_grow<alloc::alloc::Global>";
        let grow = "alloc::raw_vec::RawVec<T,A>::grow_one|grow_one<shop::Order, alloc::alloc::Global>";
        check(&[inner, grow, "shop::main"], Some("Vec<Order>"));
        check(&[inner, "alloc::raw_vec::RawVec<T,A>::grow_one", "shop::main"], Some("Vec"));
        check(&["<alloc::raw_vec::RawVec<(u8, shop::Order)>>::grow_one"], Some("Vec<(u8, Order)>"));
        check(
            &[
                "<alloc::raw_vec::RawVec<u8>>::reserve",
                "<alloc::string::String>::push_str",
                "<alloc::vec::Vec<alloc::string::String>>::clone",
            ],
            Some("String"),
        );
        check(&["<alloc::boxed::Box<alloc::sync::ArcInner<u8>>>::new", "<alloc::sync::Arc<u8>>::new"], Some("Arc<u8>"));
        check(&["shop::fill", grow], None);
    }

    #[test]
    fn cpp_containers() {
        let string = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        let push = format!("std::vector<{string}, std::allocator<{string} > >::push_back");
        check(&[&format!("{string}::_M_create"), &push], Some("std::string"));
        check(&["std::__new_allocator<int>::allocate", &push], Some("std::vector<std::string>"));
        check(
            &["std::_Rb_tree<int>::_M_get_node", "std::map<int, shop::Order, std::less<int> >::operator[]"],
            Some("std::map<int, shop::Order>"),
        );
    }
}
