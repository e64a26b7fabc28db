/* A host, which runs a script with its arguments and does not close the state. */

#include "check.h"

int main(int count, char **words) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L), CHECK(count > 1 && luaL_loadfile(L, words[1]) == LUA_OK);
  for (int n = 2; n < count; n++) lua_pushstring(L, words[n]);
  lua_call(L, count - 2, 0);
  return 0;
}
