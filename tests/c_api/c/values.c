/* The stack, plain values and operators. */

#include "check.h"

TEST(arranges_the_stack) {
  for (int n = 1; n <= 5; n++) lua_pushinteger(L, n);
  CHECK(lua_absindex(L, -2) == 4 && lua_absindex(L, 2) == 2 && lua_absindex(L, LUA_REGISTRYINDEX) == LUA_REGISTRYINDEX);
  lua_rotate(L, 2, 2), CHECK(holds(L, "14523"));
  lua_rotate(L, -5, -3), CHECK(holds(L, "23145"));
  lua_insert(L, 1), CHECK(holds(L, "52314"));
  lua_remove(L, 2), CHECK(holds(L, "5314"));
  lua_copy(L, 1, -1), CHECK(holds(L, "5315"));
  lua_pushvalue(L, 2), lua_replace(L, 1), CHECK(holds(L, "3315"));
  lua_settop(L, 6), CHECK(lua_isnil(L, 6) && lua_isnone(L, 7) && !lua_toboolean(L, 7));
  lua_settop(L, -4), CHECK(holds(L, "331"));
  return 0;
}

TEST(grows_the_stack) {
  CHECK(lua_checkstack(L, 5000) && !lua_checkstack(L, 1000000));
  luaL_checkstack(L, 5000, NULL);
  for (int n = 0; n < 5000; n++) lua_pushfstring(L, "item %d", n);
  lua_gc(L, LUA_GCCOLLECT);
  CHECK(IS_TEXT(L, 1, "item 0") && IS_TEXT(L, 5000, "item 4999"));
  run(L, 5000, "return select('#', ...), (select(-1, ...))");
  CHECK(lua_tointeger(L, 1) == 5000 && IS_TEXT(L, 2, "item 4999"));
  return 0;
}

TEST(tells_types) {
  static const char *const names[] = {"nil", "boolean", "userdata", "number", "string", "table", "function", "userdata", "thread"};
  lua_pushnil(L), lua_pushboolean(L, 7), lua_pushlightuserdata(L, L), lua_pushnumber(L, 1.5), lua_pushliteral(L, "0x10");
  lua_newtable(L), lua_pushcfunction(L, tells_types), lua_newuserdata(L, 1), lua_pushthread(L);
  for (int type = 0; type < LUA_NUMTYPES; type++) {
    int index = type + 1;
    CHECK(lua_type(L, index) == type && SAME(luaL_typename(L, index), names[type]));
    CHECK(lua_isuserdata(L, index) == (type == LUA_TUSERDATA || type == LUA_TLIGHTUSERDATA));
    CHECK(lua_isstring(L, index) == (type == LUA_TNUMBER || type == LUA_TSTRING) && lua_isnumber(L, index) == lua_isstring(L, index));
    CHECK(lua_iscfunction(L, index) == (type == LUA_TFUNCTION) && !lua_isinteger(L, index));
    CHECK((lua_topointer(L, index) == NULL) == (type == LUA_TNIL || type == LUA_TBOOLEAN || type == LUA_TNUMBER));
  }
  CHECK(SAME(lua_typename(L, LUA_TNONE), "no value") && lua_tothread(L, 9) == L && lua_tothread(L, 8) == NULL);
  CHECK(lua_touserdata(L, 3) == L && lua_touserdata(L, 6) == NULL && lua_version(L) == 504);
  return 0;
}

TEST(converts_numbers) {
  int ok;
  size_t length;
  lua_pushnumber(L, 3.0), lua_pushnumber(L, 3.5), lua_pushliteral(L, " 0x10 "), lua_pushliteral(L, "1x"), lua_pushinteger(L, LUA_MININTEGER);
  CHECK(lua_tointegerx(L, 1, &ok) == 3 && ok && lua_tointegerx(L, 2, &ok) == 0 && !ok && lua_tointeger(L, 3) == 16);
  CHECK(lua_tonumberx(L, 3, &ok) == 16.0 && ok && lua_tonumberx(L, 4, &ok) == 0 && !ok && lua_isinteger(L, 5));
  CHECK(SAME(lua_tolstring(L, 1, &length), "3.0") && length == 3 && lua_type(L, 1) == LUA_TSTRING);
  CHECK(lua_tolstring(L, 6, &length) == NULL && length == 0);
  CHECK(lua_stringtonumber(L, " 1e2 ") == 6 && lua_tonumber(L, -1) == 100 && !lua_isinteger(L, -1));
  CHECK(lua_stringtonumber(L, "1 2") == 0 && lua_gettop(L) == 6);
  return 0;
}

TEST(strings_end_in_a_zero_and_stay_put) {
  const char *texts[40];
  CHECK(memcmp(lua_pushlstring(L, "a\0bc", 3), "a\0b", 4) == 0 && lua_rawlen(L, 1) == 3);
  CHECK(lua_pushstring(L, NULL) == NULL && lua_isnil(L, 2) && SAME(lua_pushlstring(L, NULL, 0), ""));
  lua_settop(L, 0);
  run(L, 0, "local all, s = {}, '' for i = 1, 40 do s = s .. ('x'):rep(99) all[i] = s end return table.unpack(all)");
  for (int n = 0; n < 40; n++) texts[n] = lua_tostring(L, n + 1);
  CHECK(lua_checkstack(L, 5));
  lua_pushvalue(L, 40), run(L, 1, "local s = ... for i = 1, 100 do s = s .. 'y' end collectgarbage()");
  for (int n = 0; n < 40; n++) CHECK(strlen(texts[n]) == 99 * (n + 1u) && lua_tostring(L, n + 1) == texts[n]);
  return 0;
}

static const char *format(lua_State *L, const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  const char *text = lua_pushvfstring(L, pattern, arguments);
  va_end(arguments);
  return text;
}

TEST(formats) {
  char pointer[32];
#define MANY "%d %f %d %f %d %f %d %f %d %f %d %f %d %f %d %f %d %f %s %f", -1, .5, 2, 1.5, 3, 2.5, 4, 3.5, 5, 4.5, 6, 5.5, 7, 6.5, 8, 7.5, 9, 8., "s", 1e100
  const char *expected = "-1 0.5 2 1.5 3 2.5 4 3.5 5 4.5 6 5.5 7 6.5 8 7.5 9 8.0 s 1e+100";
  lua_pushfstring(L, MANY), format(L, MANY);
  CHECK(IS_TEXT(L, 1, expected) && IS_TEXT(L, 2, expected));
  lua_pushfstring(L, "%%%c%I%U%s", 'c', (lua_Integer)1 << 40, 0x20ACL, (char *)NULL);
  CHECK(IS_TEXT(L, 3, "%c1099511627776\xE2\x82\xAC(null)"));
  snprintf(pointer, sizeof pointer, "%p", (void *)L), lua_pushfstring(L, "%p", (void *)L);
  CHECK(IS_TEXT(L, 4, pointer));
  return 0;
}

TEST(computes) {
  static const char *const results[] = {"9", "5", "14", "1", "49.0", "3.5", "3", "2", "7", "5", "28", "1", "-2", "-3"};
  for (int operation = LUA_OPADD; operation <= LUA_OPBNOT; operation++) {
    lua_settop(L, 0), lua_pushinteger(L, 7), lua_pushinteger(L, 2), lua_arith(L, operation);
    CHECK(lua_gettop(L) == (operation < LUA_OPUNM ? 1 : 2) && SAME(lua_tostring(L, -1), results[operation]));
  }
  lua_pushliteral(L, "10"), lua_pushnumber(L, 0.5), lua_arith(L, LUA_OPMUL), CHECK(lua_tonumber(L, -1) == 5);
  lua_settop(L, 0), lua_pushinteger(L, 1), lua_pushnumber(L, 1), lua_pushnumber(L, 1.5);
  CHECK(lua_rawequal(L, 1, 2) && lua_compare(L, 1, 2, LUA_OPEQ) && lua_compare(L, 1, 2, LUA_OPLE) && !lua_compare(L, 1, 2, LUA_OPLT));
  CHECK(lua_compare(L, 1, 3, LUA_OPLT) && !lua_compare(L, 1, 9, LUA_OPLT) && !lua_rawequal(L, 8, 9));
  lua_concat(L, 3), lua_concat(L, 1), lua_concat(L, 0), CHECK(IS_TEXT(L, 1, "11.01.5") && IS_TEXT(L, 2, ""));
  lua_len(L, 1), CHECK(lua_tointeger(L, -1) == 7);
  return 0;
}

TEST(operators_use_metamethods) {
  run(L, 0, "local yes, m = function() return true end, {__len = function() return 42 end, __unm = function() return 'neg' end}"
            "m.__eq, m.__lt, m.__concat = yes, yes, function(_, right) return 'joined ' .. right end "
            "return setmetatable({}, m), setmetatable({}, m)");
  CHECK(lua_compare(L, 1, 2, LUA_OPEQ) && !lua_rawequal(L, 1, 2) && lua_compare(L, 1, 2, LUA_OPLT));
  lua_len(L, 1), CHECK(lua_tointeger(L, -1) == 42 && luaL_len(L, 1) == 42 && lua_rawlen(L, 1) == 0);
  lua_pushvalue(L, 1), lua_arith(L, LUA_OPUNM), CHECK(IS_TEXT(L, -1, "neg"));
  lua_pushvalue(L, 1), lua_pushliteral(L, "a"), lua_pushinteger(L, 1), lua_concat(L, 3), CHECK(IS_TEXT(L, -1, "joined a1"));
  return 0;
}

TEST(builds_in_buffers) {
  luaL_Buffer buffer;
  lua_pushinteger(L, 1), luaL_buffinit(L, &buffer);
  for (int n = 0; n < 3000; n++) {
    luaL_addchar(&buffer, 'a'), luaL_addstring(&buffer, "bc"), luaL_addlstring(&buffer, "d\0e", 3);
    lua_pushinteger(L, 42), luaL_addvalue(&buffer), luaL_addgsub(&buffer, "x.y.", ".", "--");
    *luaL_prepbuffer(&buffer) = '!', luaL_addsize(&buffer, 2), luaL_buffsub(&buffer, 1);
    if (n % 500 == 0) lua_gc(L, LUA_GCCOLLECT);
  }
  CHECK(luaL_bufflen(&buffer) == 3000 * 15 && luaL_buffaddr(&buffer)[1] == 'b');
  luaL_pushresult(&buffer), run(L, 1, "assert(... == ('abcd\\0e42x--y--!'):rep(3000))"), CHECK(holds(L, "1"));
  memset(luaL_buffinitsize(L, &buffer, 5000), 'z', 5000), luaL_pushresultsize(&buffer, 4000);
  CHECK(lua_gettop(L) == 2 && lua_rawlen(L, 2) == 4000);
  luaL_gsub(L, "a.b.c", ".", "/"), CHECK(IS_TEXT(L, 3, "a/b/c"));
  return 0;
}

TESTS(ENTRY(arranges_the_stack), ENTRY(grows_the_stack), ENTRY(tells_types), ENTRY(converts_numbers),
      ENTRY(strings_end_in_a_zero_and_stay_put), ENTRY(formats), ENTRY(computes), ENTRY(operators_use_metamethods),
      ENTRY(builds_in_buffers))
