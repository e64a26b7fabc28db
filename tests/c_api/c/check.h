/* Each file of tests is a module, whose functions are the tests. They pass on PUC Lua too. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #holds), exit(1)))
#define SAME(left, right) ((left) != NULL && strcmp(left, right) == 0)
#define IS_TEXT(L, index, text) (lua_type(L, index) == LUA_TSTRING && SAME(lua_tostring(L, index), text))
#define HAS_TEXT(L, index, text) (lua_type(L, index) == LUA_TSTRING && strstr(lua_tostring(L, index), text) != NULL)

#define TEST(name) static int name(lua_State *L)
#define ENTRY(name) {#name, name}
#define TESTS(...) \
  int luaopen_tests(lua_State *L) { \
    static const luaL_Reg tests[] = {__VA_ARGS__, {NULL, NULL}}; \
    luaL_newlib(L, tests); \
    return 1; \
  }

/* Calls Lua code with the last values as its arguments, and leaves its results. */
static inline void run(lua_State *L, int arguments, const char *code) {
  int status = luaL_loadbuffer(L, code, strlen(code), "=test");
  lua_insert(L, -1 - arguments);
  if (status != LUA_OK || lua_pcall(L, arguments, LUA_MULTRET, 0) != LUA_OK) {
    fprintf(stderr, "%s\nin: %s\n", lua_tostring(L, status == LUA_OK ? -1 : -1 - arguments), code);
    exit(1);
  }
}

/* The same, with a C function as the one argument. */
static inline void with(lua_State *L, lua_CFunction function, const char *code) {
  lua_pushcfunction(L, function);
  run(L, 1, code);
}

/* Whether the stack holds just these integers. */
static inline int holds(lua_State *L, const char *digits) {
  int is_same = lua_gettop(L) == (int)strlen(digits);
  for (int index = 0; is_same && digits[index]; index++) is_same = lua_tointeger(L, index + 1) == digits[index] - '0';
  return is_same;
}
