/* C functions, errors, chunks and slots that are to be closed. */

#include "check.h"

static int count(lua_State *L) {
  lua_pushinteger(L, lua_tointeger(L, lua_upvalueindex(1)) + lua_tointeger(L, lua_upvalueindex(2)));
  lua_copy(L, -1, lua_upvalueindex(1));
  CHECK(lua_isnone(L, lua_upvalueindex(3)));
  return 1;
}

TEST(closures_have_their_own_upvalues) {
  static const luaL_Reg functions[] = {{"a", count}, {"b", count}, {"later", NULL}, {NULL, NULL}};
  lua_newtable(L), lua_pushinteger(L, 0), lua_pushinteger(L, 2), luaL_setfuncs(L, functions, 2);
  run(L, 1, "local t = ... for i = 1, 3000 do assert(t.a() == 2 * i) end assert(t.b() == 2 and t.a ~= t.b and t.later == false)"
            "assert(debug.setupvalue(t.b, 2, 10) == '' and t.b() == 12 and debug.getinfo(t.b).nups == 2)");
  lua_pushcfunction(L, count), lua_pushcfunction(L, count), CHECK(lua_rawequal(L, 1, 2) && lua_tocfunction(L, 1) == count);
  return 0;
}

TEST(a_built_in_is_a_c_function) {
  run(L, 0, "return string.rep, function() end");
  lua_CFunction rep = lua_tocfunction(L, 1);
  lua_getglobal(L, "rawlen"), lua_getglobal(L, "rawequal");
  CHECK(lua_tocfunction(L, -1) != lua_tocfunction(L, -2) && lua_tocfunction(L, -1) != rep);
  lua_pop(L, 2);
  CHECK(rep != NULL && lua_tocfunction(L, 2) == NULL);
  lua_pushcfunction(L, rep), CHECK(lua_rawequal(L, 1, 3));
  lua_settop(L, 0), lua_pushliteral(L, "ab"), lua_pushinteger(L, 2), CHECK(rep(L) == 1 && IS_TEXT(L, -1, "abab"));
  return 0;
}

static int apply(lua_State *L) {
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

TEST(calls_adjust_their_results) {
  for (int arguments = 0; arguments <= 7; arguments++) {
    lua_settop(L, 0), luaL_loadstring(L, "return ...");
    for (int n = 1; n <= arguments; n++) lua_pushinteger(L, n);
    lua_call(L, arguments, 3), CHECK(holds(L, (const char *[]){"000", "100", "120", "123"}[arguments < 3 ? arguments : 3]));
  }
  with(L, apply, "local apply, sum = ..., 0 for i = 1, 3000 do sum = sum + apply(function(a, b) return a * b end, i, 2) end "
                 "assert(sum == 9003000 and select('#', apply(setmetatable({}, {__call = table.pack}))) == 1)"
                 "local function down() apply(down) end assert(select(2, pcall(down)):find('stack overflow'))"
                 "assert(select(2, pcall(apply, 5)) == 'attempt to call a number value')");
  return 0;
}

static int fail(lua_State *L) {
  static const char *const options[] = {"one", "two", NULL};
  switch (luaL_checkinteger(L, 1)) {
    case 1: return lua_error(L);
    case 2: return luaL_error(L, "%s %d %f", "failed", 2, 0.5);
    case 3: return luaL_argerror(L, 2, "why");
    case 4: return luaL_typeerror(L, 2, "thing");
    case 5: luaL_checkany(L, 2); break;
    case 6: luaL_checktype(L, 2, LUA_TTABLE); break;
    case 7: luaL_checknumber(L, 2); break;
    case 8: luaL_checkstring(L, 2); break;
    case 9: luaL_checkoption(L, 2, NULL, options); break;
    case 10: luaL_checkudata(L, 2, "thing"); break;
    case 11: luaL_checkstack(L, 2000000, "too many"); break;
    case 12: lua_getfield(L, 2, "x"); break;
    case 13: lua_newtable(L), lua_pushnil(L), lua_pushnil(L), lua_rawset(L, -3); break;
    case 14: luaL_checkversion_(L, 503, LUAL_NUMSIZES); break;
    case 15: lua_pushinteger(L, 1), lua_toclose(L, -1); break;
    case 16: lua_newuserdatauv(L, (size_t)1 << 60, 0); break;
    default:
      CHECK(luaL_optinteger(L, 2, 4) == 4 && luaL_optnumber(L, 2, 0.5) == 0.5 && SAME(luaL_optstring(L, 2, "usual"), "usual"));
      CHECK(luaL_checkoption(L, 2, "two", options) == 1), luaL_where(L, 1);
      return 1;
  }
  return 0;
}

TEST(errors_have_the_usual_words) {
  with(L, fail, "local f, object = ..., {} local function check(expected, ...)"
                "  local _, got = pcall(function(...) f(...) end, ...) assert(got == expected, tostring(got)) end "
                "local function bad(n, problem, ...) check(\"test:1: bad argument #\" .. n .. \" to 'f' (\" .. problem .. ')', ...) end "
                "for i = 1, 300 do check(object, 1, object) end check('test:1: failed 2 0.5', 2) bad(2, 'why', 3)"
                "bad(2, 'thing expected, got FILE*', 4, io.stdout) bad(2, 'value expected', 5) bad(2, 'table expected, got no value', 6)"
                "bad(2, 'number expected, got string', 7, 'x') bad(2, 'string expected, got nil', 8, nil) bad(2, \"invalid option 'x'\", 9, 'x')"
                "bad(2, 'thing expected, got table', 10, {}) bad(1, 'number has no integer representation', 1.5)"
                "check('test:1: stack overflow (too many)', 11) check('attempt to index a boolean value', 12, true) check('table index is nil', 13)"
                "check('test:1: version mismatch: app. needs 503.0, Lua core provides 504.0', 14)"
                "check(\"variable '(C temporary)' got a non-closable value\", 15) check('not enough memory', 16) assert(f(0) == 'test:1: ')");
  return 0;
}

static int trace(lua_State *L) {
  luaL_traceback(L, L, lua_tostring(L, 1), 1);
  return 1;
}

TEST(protected_calls_give_a_status) {
  lua_pushcfunction(L, trace), luaL_loadstring(L, "local function inner() error('no', 0) end inner()");
  CHECK(lua_pcall(L, 0, 5, 1) == LUA_ERRRUN && lua_gettop(L) == 2 && HAS_TEXT(L, 2, "no\nstack traceback:") && HAS_TEXT(L, 2, "local 'inner'"));
  lua_pushcfunction(L, fail), lua_pushinteger(L, 16), CHECK(lua_pcall(L, 1, 0, 1) == LUA_ERRMEM && IS_TEXT(L, -1, "not enough memory"));
  luaL_loadstring(L, "error()"), lua_pushvalue(L, -1), CHECK(lua_pcall(L, 0, 0, -2) == LUA_ERRERR);
  return 0;
}

static int close_slots(lua_State *L) {
  for (int index = 1; index <= 4; index++) lua_pushvalue(L, index), lua_toclose(L, -1);
  lua_closeslot(L, -1), CHECK(lua_isnil(L, -1)), lua_pop(L, 2), lua_pushliteral(L, "end");
  return lua_toboolean(L, 5) ? lua_error(L) : 1;
}

TEST(slots_are_closed) {
  with(L, close_slots, "for _, fails in ipairs{false, true} do local log = '' "
                       "local function new(name) return setmetatable({}, {__close = function(_, e) log = log .. name .. (e or '') .. ' ' end}) end "
                       "local ok, result = pcall(..., new 'a', new 'b', new 'c', new 'd', fails)"
                       "assert(ok ~= fails and result == 'end' and log == (fails and 'd c bend aend ' or 'd c b a '), log) end");
  return 0;
}

static const char *read_byte(lua_State *L, void *data, size_t *size) {
  const char **next = data;
  if (**next == '!') luaL_error(L, "unreadable");
  *size = **next != 0;
  return (*next)++;
}

static int append(lua_State *L, const void *bytes, size_t size, void *data) {
  (void)L;
  return fwrite(bytes, 1, size, data) != size;
}

TEST(chunks_are_loaded_and_dumped) {
  const char *text = "return 6 * 7";
  CHECK(lua_load(L, read_byte, &text, "=pieces", NULL) == LUA_OK);
  char *bytes;
  size_t size;
  FILE *memory = open_memstream(&bytes, &size);
  CHECK(lua_dump(L, append, memory, 1) == 0), fclose(memory);
  CHECK(luaL_loadbufferx(L, bytes, size, "dump", "t") == LUA_ERRSYNTAX && HAS_TEXT(L, -1, "attempt to load a binary chunk"));
  CHECK(luaL_loadbufferx(L, bytes, size, "dump", "b") == LUA_OK), free(bytes), lua_call(L, 0, 1), CHECK(lua_tointeger(L, -1) == 42);
  CHECK(lua_dump(L, append, NULL, 0) == 1);
  text = "x = !", CHECK(lua_load(L, read_byte, &text, NULL, NULL) == LUA_ERRRUN && HAS_TEXT(L, -1, "unreadable"));
  CHECK(luaL_loadstring(L, "x =") == LUA_ERRSYNTAX && HAS_TEXT(L, -1, "[string \"x =\"]:1:"));
  CHECK(luaL_loadfile(L, "/absent.lua") == LUA_ERRFILE && HAS_TEXT(L, -1, "cannot open /absent.lua"));
  run(L, 0, "local name = os.tmpname() io.open(name, 'w'):write('#!lua\\nreturn 5'):close() return name");
  CHECK(luaL_dofile(L, lua_tostring(L, -1)) == LUA_OK && lua_tointeger(L, -1) == 5), remove(lua_tostring(L, -2));
  return 0;
}

TESTS(ENTRY(closures_have_their_own_upvalues), ENTRY(a_built_in_is_a_c_function), ENTRY(calls_adjust_their_results),
      ENTRY(errors_have_the_usual_words), ENTRY(protected_calls_give_a_status), ENTRY(slots_are_closed),
      ENTRY(chunks_are_loaded_and_dumped))
