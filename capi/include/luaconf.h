/* The configuration of Lua 5.4 that Perigord implements. It is fixed: changing a value here changes nothing in the library. */

#ifndef luaconf_h
#define luaconf_h

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(LUA_BUILD_AS_DLL)
#define LUA_API __declspec(dllimport)
#define LUAMOD_API __declspec(dllexport)
#else
#define LUA_API extern
#define LUAMOD_API extern
#endif
#define LUALIB_API LUA_API

/* Numbers */

#define LUA_INT_INT 1
#define LUA_INT_LONG 2
#define LUA_INT_LONGLONG 3
#define LUA_INT_TYPE LUA_INT_LONGLONG
#define LUA_FLOAT_FLOAT 1
#define LUA_FLOAT_DOUBLE 2
#define LUA_FLOAT_LONGDOUBLE 3
#define LUA_FLOAT_TYPE LUA_FLOAT_DOUBLE
#define LUA_32BITS 0

#define LUA_INTEGER long long
#define LUA_UNSIGNED unsigned long long
#define LUAI_UACINT LUA_INTEGER
#define LUA_MININTEGER LLONG_MIN
#define LUA_MAXINTEGER LLONG_MAX
#define LUA_MAXUNSIGNED ULLONG_MAX
#define LUA_INTEGER_FRMLEN "ll"
#define LUA_INTEGER_FMT "%lld"

#define LUA_NUMBER double
#define LUAI_UACNUMBER double
#define LUA_NUMBER_FRMLEN ""
#define LUA_NUMBER_FMT "%.14g"

#define LUA_KCONTEXT intptr_t

/* Stores a float that has an integer's value, and says whether it was in range. */
#define lua_numbertointeger(n, p) \
  ((n) >= (LUA_NUMBER)LUA_MININTEGER && (n) < -(LUA_NUMBER)LUA_MININTEGER && (*(p) = (LUA_INTEGER)(n), 1))

/* Not in the manual, but modules use them. */
#define l_mathop(name) name
#define l_floor(x) floor(x)
#define l_floatatt(name) (DBL_##name)
#define l_sprintf(buffer, size, format, item) snprintf(buffer, size, format, item)
#define lua_integer2str(buffer, size, n) snprintf(buffer, size, LUA_INTEGER_FMT, (LUAI_UACINT)(n))
#define lua_number2str(buffer, size, n) snprintf(buffer, size, LUA_NUMBER_FMT, (LUAI_UACNUMBER)(n))
#define lua_str2number(text, end) strtod(text, end)
#define lua_getlocaledecpoint() (localeconv()->decimal_point[0])
#define luai_likely(x) (x)
#define luai_unlikely(x) (x)

/* Paths */

#ifdef _WIN32
#define LUA_DIRSEP "\\"
#else
#define LUA_DIRSEP "/"
#endif
#define LUA_PATH_SEP ";"
#define LUA_PATH_MARK "?"
#define LUA_EXEC_DIR "!"
#define LUA_VDIR "5.4"
#define LUA_ROOT "/usr/local/"
#define LUA_LDIR LUA_ROOT "share/lua/" LUA_VDIR "/"
#define LUA_CDIR LUA_ROOT "lib/lua/" LUA_VDIR "/"
#define LUA_PATH_DEFAULT LUA_LDIR "?.lua;" LUA_LDIR "?/init.lua;" LUA_CDIR "?.lua;" LUA_CDIR "?/init.lua;./?.lua;./?/init.lua"
#define LUA_CPATH_DEFAULT LUA_CDIR "?.so;" LUA_CDIR "loadall.so;./?.so"

/* Sizes that are part of the binary interface */

#define LUAI_MAXSTACK 1000000
#define LUA_EXTRASPACE (sizeof(void *))
#define LUA_IDSIZE 60
#define LUAL_BUFFERSIZE 1024
#define LUAI_MAXALIGN lua_Number n; double u; void *s; lua_Integer i; long l

#ifdef LUA_COMPAT_5_3
#define LUA_COMPAT_APIINTCASTS
#define lua_strlen(L, index) lua_rawlen(L, index)
#define lua_objlen(L, index) lua_rawlen(L, index)
#define lua_equal(L, left, right) lua_compare(L, left, right, LUA_OPEQ)
#define lua_lessthan(L, left, right) lua_compare(L, left, right, LUA_OPLT)
#endif

#endif
