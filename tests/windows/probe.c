/* A module that uses what Windows' calling convention has of its own. */

#include <stdio.h>
#include <windows.h>

#include "lauxlib.h"

static int format(lua_State *L) {
  lua_pushfstring(L, "%f %d %s %f %I", 0.5, -2, luaL_checkstring(L, 1), 4.25, (lua_Integer)1 << 40);
  return 1;
}

static int fail(lua_State *L) { return luaL_error(L, "failed with %d and %f", 7, 1.5); }

static int finish(lua_State *L, int status, lua_KContext context) {
  lua_pushinteger(L, lua_tointeger(L, -1) + status + context);
  return 1;
}

static int yield(lua_State *L) { return lua_yieldk(L, 1, 100, finish); }

static int put(lua_State *L) {
  luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  return luaL_fileresult(L, fputs("from C\n", stream->f) >= 0, NULL);
}

/* Counts the frames of generated code, which is in no image, and says whether a walk got past them all. */
static int walk(lua_State *L) {
  CONTEXT context;
  int generated = 0, is_past = 0;
  RtlCaptureContext(&context);
  for (int depth = 0; depth < 200 && context.Rip != 0; depth++) {
    DWORD64 base, frame;
    PVOID data, image;
    PRUNTIME_FUNCTION function = RtlLookupFunctionEntry(context.Rip, &base, NULL);
    if (function == NULL) break;
    is_past = RtlPcToFileHeader((PVOID)context.Rip, &image) != NULL;
    generated += !is_past;
    RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context, &data, &frame, NULL);
  }
  lua_pushinteger(L, generated);
  lua_pushboolean(L, is_past);
  return 2;
}

LUAMOD_API int luaopen_probe(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"format", format}, {"fail", fail}, {"yield", yield}, {"put", put}, {"walk", walk}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
