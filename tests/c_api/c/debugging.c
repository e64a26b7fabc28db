/* The debug interface. */

#include <signal.h>
#include <sys/time.h>

#include "check.h"

static int describe_from_deeper(lua_State *L) {
  lua_Debug *record = lua_touserdata(L, 1);
  CHECK(lua_getinfo(L, "n", record) && SAME(record->name, "outer"));
  return 0;
}

static int inspect(lua_State *L) {
  lua_Debug record;
  CHECK(lua_getstack(L, 0, &record) && lua_getinfo(L, "Snlf", &record) && lua_tocfunction(L, -1) == inspect);
  CHECK(SAME(record.what, "C") && SAME(record.short_src, "[C]") && record.currentline == -1 && SAME(record.namewhat, "upvalue"));
  CHECK(lua_getstack(L, 1, &record) && lua_getinfo(L, "Snlut", &record) && !lua_getinfo(L, "X", &record));
  CHECK(SAME(record.what, "Lua") && SAME(record.source, "=test") && record.srclen == 5 && SAME(record.short_src, "test"));
  CHECK(SAME(record.name, "outer") && SAME(record.namewhat, "local") && record.currentline == 3);
  CHECK(record.linedefined == 2 && record.lastlinedefined == 4 && record.nups == 1 && record.nparams == 1 && record.isvararg && !record.istailcall);
  const char *name = lua_getlocal(L, &record, 1);
  CHECK(SAME(name, "x") && lua_getlocal(L, &record, 50) == NULL);
  lua_pushinteger(L, lua_tointeger(L, -1) + 1), CHECK(lua_setlocal(L, &record, 1) != NULL);
  CHECK(lua_getlocal(L, &record, -1) && IS_TEXT(L, -1, "extra"));
  lua_pushcfunction(L, describe_from_deeper), lua_pushlightuserdata(L, &record), lua_call(L, 1, 0);
  CHECK(!lua_getstack(L, 50, &record) && !lua_getstack(L, -1, &record));
  return 0;
}

TEST(levels_are_described) {
  with(L, inspect, "local inspect = ...\nlocal function outer(x, ...)\ninspect() return x\nend\nfor i = 1, 500 do assert(outer(i, 'extra') == i + 1) end");
  return 0;
}

TEST(functions_are_described) {
  lua_Debug record;
  run(L, 0, "local a, b = 1, 2 return function(first)\nreturn a end, function() return b end");
  lua_pushvalue(L, 1), CHECK(lua_getinfo(L, ">SL", &record) && record.lastlinedefined == 2 && lua_rawgeti(L, -1, 2) == LUA_TBOOLEAN);
  lua_pushvalue(L, 1), CHECK(SAME(lua_getlocal(L, NULL, 1), "first") && lua_getlocal(L, NULL, 2) == NULL);
  const char *name = lua_getupvalue(L, 1, 1);
  CHECK(SAME(name, "a") && lua_tointeger(L, -1) == 1 && lua_getupvalue(L, 1, 2) == NULL && lua_upvalueid(L, 1, 1) != lua_upvalueid(L, 2, 1));
  lua_upvaluejoin(L, 1, 1, 2, 1), lua_pushinteger(L, 9), CHECK(lua_setupvalue(L, 2, 1) && lua_upvalueid(L, 1, 1) == lua_upvalueid(L, 2, 1));
  lua_settop(L, 1), lua_call(L, 0, 1), CHECK(holds(L, "9"));
  return 0;
}

static char events[256];

static void record_event(lua_State *L, lua_Debug *record) {
  CHECK(lua_getinfo(L, "Sr", record));
  size_t used = strlen(events);
  if (record->event == LUA_HOOKLINE) snprintf(events + used, sizeof events - used, "%d ", record->currentline);
  else if (*record->what == 'L') snprintf(events + used, sizeof events - used, "%c%d ", "crlnt"[record->event], record->ntransfer);
}

static int start_recording(lua_State *L) {
  *events = 0, lua_sethook(L, record_event, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE, 0);
  return 0;
}

TEST(hooks_hear_events) {
  with(L, start_recording, "local function f(a, b)\nreturn a end local function g() return f(1, 2) end (...)()\ng()\n"
                           "assert(debug.gethook() == 'external hook')");
  CHECK(lua_gethook(L) == record_event && lua_gethookmask(L) == 7 && lua_gethookcount(L) == 0);
  lua_sethook(L, NULL, 0, 0), CHECK(lua_gethook(L) == NULL && SAME(events, "3 c0 2 t2 2 r1 4 "));
  run(L, 0, "heard = 0 debug.sethook(function() heard = heard + 1 end, 'l')");
  lua_Hook of_lua = lua_gethook(L);
  lua_sethook(L, NULL, 0, 0), run(L, 0, "heard = 0"), lua_sethook(L, of_lua, LUA_MASKLINE, 0), run(L, 0, "debug.sethook() assert(heard == 1)");
  return 0;
}

static void give_up(lua_State *L, lua_Debug *record) { (void)record, luaL_error(L, "too long"); }
static void give_way(lua_State *L, lua_Debug *record) { (void)record, lua_yield(L, 0); }

TEST(a_hook_fails_or_yields) {
  int count, turns = 0;
  lua_State *thread = lua_newthread(L);
  lua_sethook(thread, give_up, LUA_MASKCOUNT, 1000), CHECK(lua_gethookcount(thread) == 1000);
  luaL_loadstring(thread, "coroutine.wrap(function() while true do end end)()");
  CHECK(lua_pcall(thread, 0, 0, 0) == LUA_ERRRUN && HAS_TEXT(thread, -1, "too long")), lua_settop(thread, 0);
  lua_sethook(thread, give_way, LUA_MASKCOUNT, 100), luaL_loadstring(thread, "local sum = 0 for i = 1, 5000 do sum = sum + i end return sum");
  while (lua_resume(thread, L, 0, &count) == LUA_YIELD) CHECK(count == 0), turns++;
  CHECK(turns > 20 && lua_tointeger(thread, -1) == 12502500), lua_sethook(thread, NULL, 0, 0);
  return 0;
}

static lua_State *busy;
static void on_alarm(int signal) { (void)signal, lua_sethook(busy, give_up, LUA_MASKCOUNT, 1); }

TEST(a_signal_sets_a_hook) {
  struct itimerval soon = {.it_value.tv_usec = 100000};
  busy = L, luaL_loadstring(L, "local n = 0 while true do n = n + 1 end"), signal(SIGALRM, on_alarm), setitimer(ITIMER_REAL, &soon, NULL);
  CHECK(lua_pcall(L, 0, 0, 0) == LUA_ERRRUN && HAS_TEXT(L, -1, "too long")), lua_sethook(L, NULL, 0, 0);
  return 0;
}

TESTS(ENTRY(levels_are_described), ENTRY(functions_are_described), ENTRY(hooks_hear_events), ENTRY(a_hook_fails_or_yields),
      ENTRY(a_signal_sets_a_hook))
