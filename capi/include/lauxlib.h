/* The auxiliary library of Lua 5.4, as Perigord implements it. Section 5 of the reference manual documents each name. */

#ifndef lauxlib_h
#define lauxlib_h

#include <stddef.h>
#include <stdio.h>

#include "lua.h"

#define LUA_GNAME "_G"
#define LUA_LOADED_TABLE "_LOADED"
#define LUA_PRELOAD_TABLE "_PRELOAD"
#define LUA_ERRFILE (LUA_ERRERR + 1)

LUALIB_API lua_State *(luaL_newstate)(void);

/* Arguments */

LUALIB_API int (luaL_argerror)(lua_State *L, int index, const char *problem);
LUALIB_API int (luaL_typeerror)(lua_State *L, int index, const char *expected);
LUALIB_API void (luaL_checkany)(lua_State *L, int index);
LUALIB_API lua_Integer (luaL_checkinteger)(lua_State *L, int index);
LUALIB_API const char *(luaL_checklstring)(lua_State *L, int index, size_t *length);
LUALIB_API lua_Number (luaL_checknumber)(lua_State *L, int index);
LUALIB_API int (luaL_checkoption)(lua_State *L, int index, const char *usual, const char *const options[]);
LUALIB_API void (luaL_checkstack)(lua_State *L, int more, const char *message);
LUALIB_API void (luaL_checktype)(lua_State *L, int index, int type);
LUALIB_API void *(luaL_checkudata)(lua_State *L, int index, const char *name);
LUALIB_API void *(luaL_testudata)(lua_State *L, int index, const char *name);
LUALIB_API lua_Integer (luaL_optinteger)(lua_State *L, int index, lua_Integer usual);
LUALIB_API const char *(luaL_optlstring)(lua_State *L, int index, const char *usual, size_t *length);
LUALIB_API lua_Number (luaL_optnumber)(lua_State *L, int index, lua_Number usual);
#define luaL_argcheck(L, holds, index, problem) ((void)((holds) || luaL_argerror(L, (index), (problem))))
#define luaL_argexpected(L, holds, index, expected) ((void)((holds) || luaL_typeerror(L, (index), (expected))))
#define luaL_checkstring(L, index) luaL_checklstring(L, (index), NULL)
#define luaL_opt(L, check, index, usual) (lua_isnoneornil(L, (index)) ? (usual) : check(L, (index)))
#define luaL_optstring(L, index, usual) luaL_optlstring(L, (index), (usual), NULL)
#define luaL_typename(L, index) lua_typename(L, lua_type(L, (index)))

/* Errors and messages */

LUALIB_API int (luaL_error)(lua_State *L, const char *format, ...);
LUALIB_API void (luaL_where)(lua_State *L, int level);
LUALIB_API void (luaL_traceback)(lua_State *L, lua_State *subject, const char *message, int level);
LUALIB_API const char *(luaL_tolstring)(lua_State *L, int index, size_t *length);
LUALIB_API int (luaL_fileresult)(lua_State *L, int succeeded, const char *name);
LUALIB_API int (luaL_execresult)(lua_State *L, int status);
#define luaL_pushfail(L) lua_pushnil(L)

/* Tables and metatables */

#define LUA_NOREF (-2)
#define LUA_REFNIL (-1)

LUALIB_API int (luaL_callmeta)(lua_State *L, int index, const char *name);
LUALIB_API int (luaL_getmetafield)(lua_State *L, int index, const char *name);
LUALIB_API int (luaL_newmetatable)(lua_State *L, const char *name);
LUALIB_API void (luaL_setmetatable)(lua_State *L, const char *name);
LUALIB_API int (luaL_getsubtable)(lua_State *L, int index, const char *name);
LUALIB_API lua_Integer (luaL_len)(lua_State *L, int index);
LUALIB_API int (luaL_ref)(lua_State *L, int index);
LUALIB_API void (luaL_unref)(lua_State *L, int index, int reference);
#define luaL_getmetatable(L, name) lua_getfield(L, LUA_REGISTRYINDEX, (name))

/* Chunks and modules */

typedef struct luaL_Reg {
  const char *name;
  lua_CFunction func;
} luaL_Reg;

LUALIB_API int (luaL_loadbufferx)(lua_State *L, const char *bytes, size_t size, const char *name, const char *mode);
LUALIB_API int (luaL_loadfilex)(lua_State *L, const char *path, const char *mode);
LUALIB_API int (luaL_loadstring)(lua_State *L, const char *text);
LUALIB_API void (luaL_requiref)(lua_State *L, const char *name, lua_CFunction open, int is_global);
LUALIB_API void (luaL_setfuncs)(lua_State *L, const luaL_Reg *functions, int upvalues);
LUALIB_API void (luaL_checkversion_)(lua_State *L, lua_Number version, size_t numeric_sizes);
#define LUAL_NUMSIZES (sizeof(lua_Integer) * 16 + sizeof(lua_Number))
#define luaL_checkversion(L) luaL_checkversion_(L, LUA_VERSION_NUM, LUAL_NUMSIZES)
#define luaL_dofile(L, path) (luaL_loadfile(L, path) || lua_pcall(L, 0, LUA_MULTRET, 0))
#define luaL_dostring(L, text) (luaL_loadstring(L, text) || lua_pcall(L, 0, LUA_MULTRET, 0))
#define luaL_loadbuffer(L, bytes, size, name) luaL_loadbufferx(L, bytes, size, name, NULL)
#define luaL_loadfile(L, path) luaL_loadfilex(L, path, NULL)
#define luaL_newlibtable(L, functions) lua_createtable(L, 0, sizeof(functions) / sizeof((functions)[0]) - 1)
#define luaL_newlib(L, functions) (luaL_checkversion(L), luaL_newlibtable(L, functions), luaL_setfuncs(L, functions, 0))

/* Buffers */

typedef struct luaL_Buffer {
  char *b;     /* the first byte */
  size_t size; /* the room */
  size_t n;    /* what is used of it */
  lua_State *L;
  union {
    LUAI_MAXALIGN;
    char b[LUAL_BUFFERSIZE];
  } init;
} luaL_Buffer;

LUALIB_API void (luaL_buffinit)(lua_State *L, luaL_Buffer *B);
LUALIB_API char *(luaL_buffinitsize)(lua_State *L, luaL_Buffer *B, size_t size);
LUALIB_API char *(luaL_prepbuffsize)(luaL_Buffer *B, size_t size);
LUALIB_API void (luaL_addgsub)(luaL_Buffer *B, const char *text, const char *old, const char *replacement);
LUALIB_API void (luaL_addlstring)(luaL_Buffer *B, const char *bytes, size_t length);
LUALIB_API void (luaL_addstring)(luaL_Buffer *B, const char *text);
LUALIB_API void (luaL_addvalue)(luaL_Buffer *B);
LUALIB_API void (luaL_pushresult)(luaL_Buffer *B);
LUALIB_API void (luaL_pushresultsize)(luaL_Buffer *B, size_t size);
LUALIB_API const char *(luaL_gsub)(lua_State *L, const char *text, const char *old, const char *replacement);
#define luaL_addchar(B, byte) ((void)((B)->n < (B)->size || luaL_prepbuffsize((B), 1)), ((B)->b[(B)->n++] = (byte)))
#define luaL_addsize(B, count) ((B)->n += (count))
#define luaL_buffaddr(B) ((B)->b)
#define luaL_bufflen(B) ((B)->n)
#define luaL_buffsub(B, count) ((B)->n -= (count))
#define luaL_prepbuffer(B) luaL_prepbuffsize(B, LUAL_BUFFERSIZE)

/* Files */

#define LUA_FILEHANDLE "FILE*"

typedef struct luaL_Stream {
  FILE *f;
  lua_CFunction closef; /* NULL once it is closed */
} luaL_Stream;

/* Not in the manual, but modules and hosts use them. */

#define luaL_intop(operation, left, right) ((lua_Integer)((lua_Unsigned)(left) operation (lua_Unsigned)(right)))
#ifndef lua_assert
#define lua_assert(condition) ((void)0)
#endif
#ifndef lua_writestring
#define lua_writestring(bytes, length) fwrite((bytes), 1, (length), stdout)
#endif
#ifndef lua_writeline
#define lua_writeline() (lua_writestring("\n", 1), fflush(stdout))
#endif
#ifndef lua_writestringerror
#define lua_writestringerror(format, item) (fprintf(stderr, (format), (item)), fflush(stderr))
#endif

#ifdef LUA_COMPAT_APIINTCASTS
#define luaL_checkint(L, index) ((int)luaL_checkinteger(L, (index)))
#define luaL_checklong(L, index) ((long)luaL_checkinteger(L, (index)))
#define luaL_checkunsigned(L, index) ((lua_Unsigned)luaL_checkinteger(L, (index)))
#define luaL_optint(L, index, usual) ((int)luaL_optinteger(L, (index), (usual)))
#define luaL_optlong(L, index, usual) ((long)luaL_optinteger(L, (index), (usual)))
#define luaL_optunsigned(L, index, usual) ((lua_Unsigned)luaL_optinteger(L, (index), (lua_Integer)(usual)))
#endif

#endif
