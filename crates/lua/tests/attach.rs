//! When a state can be attached. `./scripts/test` runs these with each Lua.

use mlua::Lua;
use tailcone_lua::attach;

#[test]
fn a_state_can_be_attached_again_once_it_has_been_let_go() {
    let lua = Lua::new();
    for _ in 0..2 {
        let _attached = attach(&lua).unwrap();
        assert!(attach(&lua).is_err());
        assert_eq!(
            lua.load("local sum = 0 for n = 1, 1000 do sum = sum + n end return sum").eval::<i64>().unwrap(),
            500_500
        );
    }
}

#[test]
fn a_coroutine_is_refused_since_it_may_be_collected() {
    let lua = Lua::new();
    let attaches = lua.create_function(|lua, ()| attach(lua).map(drop)).unwrap();
    attaches.call::<()>(()).unwrap();
    let refusal = lua.create_thread(attaches).unwrap().resume::<()>(()).unwrap_err();
    assert!(refusal.to_string().contains("outside coroutines"), "{refusal}");
}
