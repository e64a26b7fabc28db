/* Tables, userdata, the registry and files. */

#include <errno.h>
#include <stdint.h>

#include "check.h"

TEST(reads_and_writes_fields) {
  static char key;
  lua_createtable(L, 4, 4);
  lua_pushinteger(L, 1), lua_setfield(L, 1, "a"), lua_pushinteger(L, 2), lua_seti(L, 1, 1);
  lua_pushnumber(L, 2.0), lua_pushinteger(L, 3), lua_settable(L, 1), lua_pushinteger(L, 4), lua_rawseti(L, -2, 3);
  lua_pushboolean(L, 1), lua_pushinteger(L, 5), lua_rawset(L, -3), lua_pushinteger(L, 6), lua_rawsetp(L, -2, &key);
  CHECK(lua_gettop(L) == 1 && lua_rawlen(L, 1) == 3);
  CHECK(lua_getfield(L, 1, "a") == LUA_TNUMBER && lua_geti(L, 1, 1) == LUA_TNUMBER);
  lua_pushinteger(L, 2), lua_gettable(L, 1), lua_rawgeti(L, 1, 3), lua_pushboolean(L, 1), lua_rawget(L, 1), lua_rawgetp(L, 1, &key);
  CHECK(lua_getfield(L, 1, "absent") == LUA_TNIL);
  lua_Integer sum = 0;
  for (; lua_next(L, 1); lua_pop(L, 1)) {
    sum += lua_tointeger(L, -1);
    lua_pushvalue(L, -2), lua_pushnil(L), lua_rawset(L, 1);
  }
  lua_pushnil(L), CHECK(sum == 21 && !lua_next(L, 1));
  lua_remove(L, 1), CHECK(holds(L, "123456"));
  return 0;
}

TEST(a_name_is_read_anew_from_the_same_address) {
  char name[] = "a";
  run(L, 0, "return {a = 1, b = 2}");
  lua_getfield(L, 1, name), name[0] = 'b', lua_getfield(L, 1, name), lua_remove(L, 1), CHECK(holds(L, "12"));
  return 0;
}

TEST(fields_use_metamethods) {
  run(L, 0, "return setmetatable({}, {__index = function(_, k) return k .. '!' end, __newindex = function(t, k, v) rawset(t, k, v * 2) end})");
  lua_getfield(L, 1, "x"), lua_geti(L, 1, 3), CHECK(IS_TEXT(L, 2, "x!") && IS_TEXT(L, 3, "3!") && lua_rawgeti(L, 1, 3) == LUA_TNIL);
  lua_pushinteger(L, 4), lua_setfield(L, 1, "x"), lua_getfield(L, 1, "x"), CHECK(lua_tointeger(L, -1) == 8);
  lua_pushliteral(L, "text"), CHECK(lua_getfield(L, -1, "upper") == LUA_TFUNCTION && !lua_getmetatable(L, -1));
  return 0;
}

TEST(compiled_code_sees_what_c_writes) {
  run(L, 0, "written = 1 return function() local sum = 0 for i = 1, 3000 do sum = sum + written end return sum end");
  for (int n = 1; n <= 5; n++) {
    lua_pushinteger(L, n), lua_setglobal(L, "written"), lua_pushvalue(L, 1), lua_call(L, 0, 1);
    CHECK(lua_tointeger(L, -1) == 3000 * n && lua_getglobal(L, "written") == LUA_TNUMBER);
  }
  return 0;
}

static int finalized;

static int finalize(lua_State *L) {
  finalized += *(int *)luaL_checkudata(L, 1, "counter");
  return 0;
}

TEST(userdata_are_aligned_and_finalized) {
  if (luaL_newmetatable(L, "counter")) lua_pushcfunction(L, finalize), lua_setfield(L, -2, "__gc");
  CHECK(!luaL_newmetatable(L, "counter") && lua_rawequal(L, 1, 2));
  finalized = 0;
  for (size_t size = sizeof(int); size < 100000; size = size * 3 + 1) {
    int *block = memset(lua_newuserdatauv(L, size, 0), 0xff, size);
    CHECK((uintptr_t)block % 8 == 0 && lua_touserdata(L, -1) == block && lua_topointer(L, -1) == block && lua_rawlen(L, -1) == size);
    CHECK(luaL_testudata(L, -1, "counter") == NULL);
    *block = 1, luaL_setmetatable(L, "counter"), CHECK(luaL_testudata(L, -1, "counter") == block);
    lua_pushfstring(L, "counter: %p", (void *)block), luaL_tolstring(L, -2, NULL), CHECK(lua_rawequal(L, -1, -2)), lua_pop(L, 2);
  }
  int count = lua_gettop(L) - 2;
  lua_gc(L, LUA_GCCOLLECT), CHECK(finalized == 0);
  lua_settop(L, 0), lua_gc(L, LUA_GCCOLLECT), CHECK(finalized == count);
  CHECK(lua_newuserdatauv(L, 0, 0) != lua_newuserdatauv(L, 0, 0));
  return 0;
}

TEST(user_values_are_kept) {
  lua_newuserdatauv(L, 8, 3), lua_gc(L, LUA_GCCOLLECT);
  for (int n = 1; n <= 4; n++) lua_pushfstring(L, "value %d", n), CHECK(lua_setiuservalue(L, 1, n) == (n <= 3));
  run(L, 0, "for i = 1, 20000 do local garbage = {i} end");
  CHECK(lua_getiuservalue(L, 1, 3) == LUA_TSTRING && IS_TEXT(L, -1, "value 3") && lua_getiuservalue(L, 1, 4) == LUA_TNONE && lua_isnil(L, -1));
  lua_settop(L, 1);
  run(L, 1, "local u = ... assert(debug.getuservalue(u) == 'value 1' and debug.setuservalue(u, 5, 2) == u and not debug.setuservalue(u, 5, 4))"
            "assert(debug.getuservalue(u, 2) == 5 and select(2, debug.getuservalue(u, 2)) and not debug.getuservalue(u, 0))");
  return 0;
}

TEST(metatables_serve_the_auxiliary_library) {
  lua_newtable(L), run(L, 0, "return {__tostring = function() return 'shown' end, extra = 1}"), lua_setmetatable(L, 1);
  CHECK(luaL_getmetafield(L, 1, "extra") == LUA_TNUMBER && luaL_getmetafield(L, 1, "absent") == LUA_TNIL && lua_gettop(L) == 2);
  CHECK(luaL_callmeta(L, -2, "__tostring") && IS_TEXT(L, -1, "shown") && !luaL_callmeta(L, 1, "absent"));
  CHECK(!luaL_getsubtable(L, 1, "inner") && luaL_getsubtable(L, 1, "inner") && lua_rawequal(L, -1, -2));
  lua_pushnil(L), lua_setmetatable(L, 1), CHECK(!lua_getmetatable(L, 1));
  return 0;
}

TEST(references_are_distinct_and_reused) {
  int references[50];
  for (int n = 0; n < 50; n++) lua_pushinteger(L, n), references[n] = luaL_ref(L, LUA_REGISTRYINDEX);
  luaL_unref(L, LUA_REGISTRYINDEX, references[7]), luaL_unref(L, LUA_REGISTRYINDEX, LUA_NOREF);
  lua_pushinteger(L, 7), CHECK(luaL_ref(L, LUA_REGISTRYINDEX) == references[7]);
  lua_pushnil(L), CHECK(luaL_ref(L, LUA_REGISTRYINDEX) == LUA_REFNIL);
  for (int n = 0; n < 50; n++) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, references[n]), CHECK(lua_tointeger(L, -1) == n), lua_pop(L, 1);
    luaL_unref(L, LUA_REGISTRYINDEX, references[n]);
  }
  lua_pushglobaltable(L), run(L, 1, "assert(... == _G)");
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD), CHECK(lua_pushthread(lua_tothread(L, -1)) == 1), lua_pop(lua_tothread(L, 1), 1);
  return 0;
}

static FILE *file_at(lua_State *L, int index) { return ((luaL_Stream *)luaL_checkudata(L, index, LUA_FILEHANDLE))->f; }

TEST(c_and_lua_share_a_position_in_a_file) {
  run(L, 0, "local name = os.tmpname() local f = io.open(name, 'w') f:write('one\\ntwo\\n 0x10 three\\nrest') f:close()"
            "f = io.open(name) os.remove(name) assert(f:read() == 'one') return f, io.tmpfile():write('a'), io.stdout, io.stdin");
  char line[16];
  CHECK(fgets(line, sizeof line, file_at(L, 1)) && SAME(line, "two\n") && file_at(L, 3) == stdout && file_at(L, 4) == stdin);
  fputs("b", file_at(L, 2)), lua_pushvalue(L, 1), lua_pushvalue(L, 2);
  run(L, 2, "local f, g = ... assert(f:read('n') == 16 and f:read(1) == ' ' and f:lines('L')() == 'three\\n' and f:read(0) and f:seek() == 20)"
            "assert(g:write('c'):seek('set') == 0 and g:read('a') == 'abc' and not g:read(0) and g:close() and not f:write('x'))");
  CHECK(getc(file_at(L, 1)) == 'r' && ((luaL_Stream *)lua_touserdata(L, 2))->closef == NULL);
  luaL_Stream *stream = lua_touserdata(L, 1);
  lua_CFunction close = stream->closef;
  stream->closef = NULL, lua_settop(L, 1), CHECK(close(L) == 1 && lua_toboolean(L, -1));
  lua_settop(L, 1), run(L, 1, "assert(io.type(...) == 'closed file')");
  return 0;
}

static int closed;

static int close_own(lua_State *L) {
  closed++;
  return luaL_fileresult(L, fclose(file_at(L, 1)) == 0, NULL);
}

static int open_own(lua_State *L) {
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
  stream->closef = NULL, luaL_setmetatable(L, LUA_FILEHANDLE);
  stream->f = tmpfile(), stream->closef = close_own;
  return 1;
}

TEST(c_makes_files) {
  closed = 0;
  with(L, open_own, "local f = (...)() assert(io.type(f) == 'file' and f:write('a\\n', 1) == f and f:seek('set') and f:read() == 'a')"
                    "assert(f:close() == true and tostring(f) == 'file (closed)') do local g <close> = (...)() end (...)()");
  lua_gc(L, LUA_GCCOLLECT), CHECK(closed == 3);
  return 0;
}

TEST(reports_failures) {
  errno = ENOENT, CHECK(luaL_fileresult(L, 0, "name") == 3);
  CHECK(lua_isnil(L, 1) && IS_TEXT(L, 2, "name: No such file or directory") && lua_tointeger(L, 3) == ENOENT);
  errno = 0, CHECK(luaL_execresult(L, 3 << 8) == 3 && lua_isnil(L, 4) && IS_TEXT(L, 5, "exit") && lua_tointeger(L, 6) == 3);
  errno = 0, luaL_execresult(L, 9), CHECK(IS_TEXT(L, 8, "signal"));
  luaL_execresult(L, 0), CHECK(lua_toboolean(L, 10));
  return 0;
}

TESTS(ENTRY(reads_and_writes_fields), ENTRY(a_name_is_read_anew_from_the_same_address), ENTRY(fields_use_metamethods),
      ENTRY(compiled_code_sees_what_c_writes), ENTRY(userdata_are_aligned_and_finalized), ENTRY(user_values_are_kept),
      ENTRY(metatables_serve_the_auxiliary_library), ENTRY(references_are_distinct_and_reused),
      ENTRY(c_and_lua_share_a_position_in_a_file), ENTRY(c_makes_files), ENTRY(reports_failures))
