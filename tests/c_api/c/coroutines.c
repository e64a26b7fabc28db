/* Coroutines, yields and continuations. */

#include "check.h"

/* PUC Lua has it from 5.4.6. */
int lua_closethread(lua_State *L, lua_State *from) __attribute__((weak));

TEST(c_resumes_lua) {
  int count;
  lua_State *thread = lua_newthread(L);
  for (int round = 0; round < 3; round++) {
    luaL_loadstring(thread, "local sum = ... for i = 1, 500 do sum = sum + coroutine.yield(i, sum) end return 1, 2, 3");
    lua_pushinteger(L, 0), lua_xmove(L, thread, 1);
    for (int n = 1; n <= 500; n++) {
      CHECK(lua_resume(thread, L, 1, &count) == LUA_YIELD && count == 2 && lua_gettop(thread) == 2 && lua_status(thread) == LUA_YIELD);
      CHECK(lua_tointeger(thread, 1) == n && lua_tointeger(thread, 2) == 2 * (n - 1));
      lua_pushinteger(thread, 2);
    }
    CHECK(lua_resume(thread, L, 1, &count) == LUA_OK && count == 3 && holds(thread, "123") && lua_status(thread) == LUA_OK);
    lua_settop(thread, 0);
  }
  CHECK(lua_resume(thread, L, 0, &count) == LUA_ERRRUN && IS_TEXT(thread, -1, "cannot resume dead coroutine"));
  return 0;
}

TEST(a_failed_thread_can_be_inspected_and_reset) {
  int count;
  lua_State *thread = lua_newthread(L);
  luaL_loadstring(thread, "local x <close> = setmetatable({}, {__close = function(_, e) closed = e end}) local function f() error('no', 0) end f()");
  CHECK(lua_resume(thread, L, 0, &count) == LUA_ERRRUN && IS_TEXT(thread, -1, "no") && lua_status(thread) == LUA_ERRRUN);
  luaL_traceback(L, thread, NULL, 0), CHECK(HAS_TEXT(L, -1, "local 'f'"));
  CHECK(lua_resetthread(thread) == LUA_ERRRUN && lua_gettop(thread) == 1 && IS_TEXT(thread, 1, "no"));
  lua_getglobal(L, "closed"), CHECK(IS_TEXT(L, -1, "no"));
  lua_settop(thread, 0), luaL_loadstring(thread, "coroutine.yield()"), CHECK(lua_resume(thread, L, 0, &count) == LUA_YIELD);
  CHECK((lua_closethread ? lua_closethread(thread, L) : lua_resetthread(thread)) == LUA_OK && lua_gettop(thread) == 0);
  return 0;
}

TEST(lua_and_c_resume_each_others_threads) {
  int count;
  luaL_loadstring(lua_newthread(L), "return coroutine.yield(... + 1)");
  run(L, 1, "local co = ... assert(coroutine.status(co) == 'suspended' and select(2, coroutine.resume(co, 1)) == 2)"
            "assert(select(2, coroutine.resume(co, 5)) == 5 and coroutine.status(co) == 'dead')"
            "return coroutine.create(function() return coroutine.yield(1) end)");
  lua_State *thread = lua_tothread(L, 1);
  CHECK(lua_gettop(thread) == 1 && lua_resume(thread, L, 0, &count) == LUA_YIELD && holds(thread, "1"));
  lua_pop(thread, 1), lua_pushvalue(L, 1), run(L, 1, "assert(select(2, coroutine.resume(..., 9)) == 9)");
  return 0;
}

static int after(lua_State *L, int status, lua_KContext context) {
  lua_pushinteger(L, status), lua_pushinteger(L, context);
  return lua_gettop(L);
}

static int yield_plainly(lua_State *L) { return lua_yield(L, lua_gettop(L)); }
static int yield_last(lua_State *L) { return lua_yieldk(L, 1, 7, after); }
static int call_on(lua_State *L) { return lua_callk(L, 0, 1, 8, after), after(L, LUA_OK, 0); }
static int protect_on(lua_State *L) { return after(L, lua_pcallk(L, 0, 1, 0, 9, after), 0); }
static int call_plainly(lua_State *L) { return lua_call(L, 0, 1), 1; }
static int is_yieldable(lua_State *L) { return lua_pushboolean(L, lua_isyieldable(L)), 1; }

TEST(c_functions_yield) {
  const lua_CFunction functions[] = {yield_plainly, yield_last, call_on, protect_on, call_plainly, is_yieldable};
  for (int n = 0; n < 6; n++) lua_pushcfunction(L, functions[n]);
  run(L, 6, "local yield, yield_last, call, protect, plainly, is_yieldable = ... "
            "local function check(expected, ...) local got = table.concat({...}, ' ') assert(got == expected, got) end "
            "local function go(f, ...) local co = coroutine.wrap(f) co(...) return co('resumed') end "
            "for i = 1, 200 do "
            "  check('resumed', go(yield, 1, 2)) check('a resumed 1 7', go(yield_last, 'a', 'b'))"
            "  check('a resumed 1 8', go(call, 'a', yield)) check('5 0 0', coroutine.wrap(call)(function() return 5 end))"
            "  check('resumed 1 9', go(protect, yield)) check('resumed 2 9', go(protect, function() error(yield(), 0) end))"
            "  check('no 2 9', coroutine.wrap(protect)(function() error('no', 0) end))"
            "  check('resumed 1 8', go(call, function() return (protect(function() return (call(yield)) end)) end))"
            "end "
            "assert(coroutine.wrap(is_yieldable)() and not coroutine.wrap(plainly)(is_yieldable))"
            "assert(select(2, coroutine.resume(coroutine.create(plainly), yield)) == 'attempt to yield across a C-call boundary')");
  return 0;
}

TEST(a_thread_that_waits_under_c_can_be_closed_or_dropped) {
  with(L, protect_on, "local closed = 0 for i = 1, 100 do local co = coroutine.create(...)"
                      "  coroutine.resume(co, function() local x <close> = setmetatable({}, {__close = function() closed = closed + 1 end}) coroutine.yield() end)"
                      "  if i % 2 == 0 then assert(coroutine.close(co)) end "
                      "end collectgarbage() assert(closed == 50)");
  with(L, call_plainly, "for i = 1, 100 do assert(not coroutine.resume(coroutine.create(...), error)) end collectgarbage()");
  return 0;
}

static lua_State *seen;
static int note_state(lua_State *L) { return seen = L, 0; }

TEST(code_runs_in_a_thread_that_was_not_resumed) {
  lua_State *thread = lua_newthread(L);
  with(thread, note_state, "(...)() assert(not coroutine.isyieldable()) assert(coroutine.wrap(function() return coroutine.yield(1) end)() == 1)"
                           "return coroutine.running()");
  CHECK(seen == thread && lua_tothread(thread, 1) == thread && !lua_toboolean(thread, 2));
  luaL_loadstring(thread, "error('no', 0)"), CHECK(lua_pcall(thread, 0, 0, 0) == LUA_ERRRUN && lua_status(thread) == LUA_OK);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD), with(lua_tothread(L, -1), note_state, "(...)() assert(select(2, coroutine.running()))");
  CHECK(seen == lua_tothread(L, 2));
  return 0;
}

TESTS(ENTRY(c_resumes_lua), ENTRY(a_failed_thread_can_be_inspected_and_reset), ENTRY(lua_and_c_resume_each_others_threads),
      ENTRY(c_functions_yield), ENTRY(a_thread_that_waits_under_c_can_be_closed_or_dropped),
      ENTRY(code_runs_in_a_thread_that_was_not_resumed))
