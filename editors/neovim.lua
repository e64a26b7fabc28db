-- For nvim-dap. Put this in your init.lua.
local dap = require("dap")

dap.adapters.perigord = function(start, config)
  start(config.port and { type = "server", host = "127.0.0.1", port = config.port }
    or { type = "executable", command = "perigord", args = { "--dap" } })
end

dap.configurations.lua = {
  { name = "Run this file", type = "perigord", request = "launch", program = "${file}", cwd = "${workspaceFolder}" },
  { name = "Attach to a host", type = "perigord", request = "attach", port = 4711 },
}
