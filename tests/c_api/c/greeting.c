/* A module, with a submodule. */

#include <lauxlib.h>

static int greet(lua_State *L) {
  printf("from C, ");
  lua_pushfstring(L, "Bonjour, %s", luaL_checkstring(L, 1));
  return 1;
}

int luaopen_greeting(lua_State *L) {
#ifdef MISSING
  extern void MISSING(void);
  MISSING();
#endif
  lua_pushcfunction(L, greet);
  return 1;
}

int luaopen_greeting_words(lua_State *L) {
  lua_concat(L, 2);
  return 1;
}

int luaopen_lfs(lua_State *L) {
  lua_pushliteral(L, "installed");
  return 1;
}
