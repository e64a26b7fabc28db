/* Whole states, as a host has them. */

#include <pthread.h>
#include <setjmp.h>

#include "check.h"

static lua_State *with_libraries(lua_State *L) {
  luaL_openlibs(L);
  return L;
}

TEST(libraries_open_one_by_one) {
  static const luaL_Reg libraries[] = {{"_G", luaopen_base}, {"package", luaopen_package}, {"coroutine", luaopen_coroutine},
    {"table", luaopen_table}, {"io", luaopen_io}, {"os", luaopen_os}, {"string", luaopen_string}, {"math", luaopen_math},
    {"utf8", luaopen_utf8}, {"debug", luaopen_debug}};
  L = luaL_newstate();
  for (int n = 0; n < 10; n++) {
    CHECK(lua_getglobal(L, libraries[n].name) == LUA_TNIL), luaL_requiref(L, libraries[n].name, libraries[n].func, 1);
    lua_getglobal(L, libraries[n].name), CHECK(lua_istable(L, -1) && lua_rawequal(L, -1, -2) && lua_gettop(L) == 3), lua_settop(L, 0);
  }
  run(L, 0, "assert(require 'utf8' == utf8 and ('a'):rep(2) == 'aa' and _G._VERSION == 'Lua 5.4')");
  lua_newtable(L), lua_rawseti(L, LUA_REGISTRYINDEX, LUA_RIDX_GLOBALS), run(L, 0, "return print"), CHECK(lua_isnil(L, -1));
  CHECK(lua_setcstacklimit(L, 1000) == 200 && strstr(lua_ident, "Lua 5.4")), lua_close(L);
  return 0;
}

static char heard[128];

static void hear(void *data, const char *message, int continues) { strcat(strcat(data, message), continues ? "+" : "."); }

TEST(closing_runs_finalizers_and_warnings_are_heard) {
  L = with_libraries(luaL_newstate()), *heard = 0, lua_setwarnf(L, hear, heard);
  lua_warning(L, "a", 1), lua_warning(L, "b", 0);
  run(L, 0, "warn('c', 'd') kept = setmetatable({}, {__gc = function() warn('gc') end}) return setmetatable({}, {__close = function() warn('close') end})");
  lua_toclose(L, -1), lua_close(L), CHECK(SAME(heard, "a+b.c+d.close.gc."));
  return 0;
}

TEST(the_collector_is_controlled) {
  L = with_libraries(luaL_newstate());
  CHECK(lua_gc(L, LUA_GCISRUNNING) && (lua_gc(L, LUA_GCSTOP), !lua_gc(L, LUA_GCISRUNNING)) && (lua_gc(L, LUA_GCRESTART), lua_gc(L, LUA_GCISRUNNING)));
  CHECK(lua_gc(L, LUA_GCGEN, 0, 0) == LUA_GCINC && lua_gc(L, LUA_GCINC, 160, 400, 0) == LUA_GCGEN);
  CHECK(lua_gc(L, LUA_GCSETPAUSE, 200) == 160 && lua_gc(L, LUA_GCSETSTEPMUL, 100) == 400 && lua_gc(L, 99) == -1);
  lua_newuserdatauv(L, 4 << 20, 0), CHECK(lua_gc(L, LUA_GCCOUNT) > 4096 && lua_gc(L, LUA_GCCOUNTB) < 1024), lua_pop(L, 1);
  for (int n = 0; n < 1000; n++) lua_createtable(L, 5000, 0), lua_pop(L, 1);
  CHECK(lua_gc(L, LUA_GCCOUNT) < 32768);
  while (!lua_gc(L, LUA_GCSTEP, 0)) {}
  lua_gc(L, LUA_GCCOLLECT), CHECK(lua_gc(L, LUA_GCCOUNT) < 1024), lua_close(L);
  return 0;
}

typedef struct { size_t used, limit; } Budget;

static void *allocate(void *data, void *block, size_t old_size, size_t new_size) {
  Budget *budget = data;
  size_t used = budget->used - (block ? old_size : 0) + new_size;
  if (used > budget->limit && used > budget->used) return NULL;
  budget->used = used;
  return new_size ? realloc(block, new_size) : (free(block), NULL);
}

TEST(an_allocator_counts_and_refuses) {
  Budget budget = {0, 0};
  void *data;
  CHECK(lua_newstate(allocate, &budget) == NULL && budget.used == 0);
  budget.limit = 1 << 20, L = with_libraries(lua_newstate(allocate, &budget));
  CHECK(lua_getallocf(L, &data) == allocate && data == &budget && budget.used > 10000);
  run(L, 0, "for i = 1, 30000 do local garbage = ('x'):rep(100) .. i end");
  const char *const greedy[] = {"local t = {} for i = 1, 1e9 do t[i] = i end", "local s = 'x' while true do s = s .. s end", "return ('x'):rep(2e6)"};
  for (int n = 0; n < 3; n++) {
    luaL_loadstring(L, greedy[n]), CHECK(lua_pcall(L, 0, 0, 0) == LUA_ERRMEM && IS_TEXT(L, -1, "not enough memory")), lua_pop(L, 1);
    run(L, 0, "assert(#('x'):rep(1000) == 1000)");
  }
  luaL_loadstring(L, "local t = {} for i = 1, 10000 do t[i] = i end"), lua_gc(L, LUA_GCCOLLECT), budget.limit = budget.used + 10000;
  size_t tight = budget.limit;
  budget.limit = 1 << 20, lua_pushvalue(L, -1), lua_call(L, 0, 0), budget.limit = tight, CHECK(lua_pcall(L, 0, 0, 0) == LUA_ERRMEM);
  Budget larger = {budget.used, 1 << 30};
  lua_setallocf(L, allocate, &larger), run(L, 0, greedy[2]), CHECK(larger.used > 2000000), lua_close(L), CHECK(larger.used == 0);
  return 0;
}

static jmp_buf rescue;
static int on_panic(lua_State *L) { CHECK(IS_TEXT(L, -1, "unprotected")), longjmp(rescue, 1); }

static void fail_unprotected(lua_State *L) {
  if (setjmp(rescue)) return;
  luaL_loadstring(L, "error('unprotected', 0)"), lua_call(L, 0, 0), CHECK(!"it returned");
}

TEST(an_unprotected_error_panics) {
  L = with_libraries(luaL_newstate());
  CHECK(lua_atpanic(L, on_panic) != NULL), fail_unprotected(L), run(L, 0, "return 1"), lua_close(L);
  return 0;
}

TEST(the_host_resumes_the_main_thread) {
  int count;
  L = with_libraries(luaL_newstate());
  *(int **)lua_getextraspace(L) = &count, CHECK(*(int **)lua_getextraspace(lua_newthread(L)) == &count), lua_pop(L, 1);
  luaL_loadstring(L, "return coroutine.yield(1) + 1");
  CHECK(!lua_isyieldable(L) && lua_resume(L, NULL, 0, &count) == LUA_YIELD && lua_status(L) == LUA_YIELD && holds(L, "1"));
  CHECK(lua_resume(L, NULL, 1, &count) == LUA_OK && holds(L, "2")), lua_close(L);
  return 0;
}

static void *work(void *state) {
  run(state, 0, "local co = co or coroutine.wrap(function() while true do local t = {} for i = 1, 5000 do t[i] = {i} end coroutine.yield(#t) end end)"
                "_G.co = co for i = 1, 4 do assert(co() == 5000) end");
  return NULL;
}

TEST(states_run_on_several_threads_and_move) {
  lua_State *states[4];
  pthread_t threads[4];
  for (int n = 0; n < 4; n++) states[n] = with_libraries(luaL_newstate());
  for (int round = 0; round < 2; round++) {
    for (int n = 0; n < 4; n++) CHECK(pthread_create(&threads[n], NULL, work, states[n]) == 0);
    for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);
  }
  for (int n = 0; n < 4; n++) L = states[n], work(L), lua_close(L);
  return 0;
}

TESTS(ENTRY(libraries_open_one_by_one), ENTRY(closing_runs_finalizers_and_warnings_are_heard), ENTRY(the_collector_is_controlled),
      ENTRY(an_allocator_counts_and_refuses), ENTRY(an_unprotected_error_panics), ENTRY(the_host_resumes_the_main_thread),
      ENTRY(states_run_on_several_threads_and_move))
