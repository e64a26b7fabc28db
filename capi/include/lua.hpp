// Lua's headers, for C++.

extern "C" {
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"
}
