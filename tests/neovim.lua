-- Edits a machine as a user would. tests/afsmc/editors.rs runs this, and then looks at the saved file.

local function await(what, holds)
  assert(vim.wait(30000, holds, 10), "timed out waiting for " .. what)
end

local function codes()
  return table.concat(vim.tbl_map(function(finding) return finding.code end, vim.diagnostic.get(0)), " ")
end

local function go_to(pattern)
  vim.api.nvim_win_set_cursor(0, { 1, 0 })
  assert(vim.fn.search(pattern) > 0, pattern)
end

vim.cmd.edit("my shop/shop.afsm")
await("the proof's finding", function() return codes() == "out-of-range" end)
assert(vim.bo.commentstring == "// %s")

go_to("{\\zsgröße")
local row, column = unpack(vim.api.nvim_win_get_cursor(0))
await("colours", function()
  local token = (vim.lsp.semantic_tokens.get_at_pos(0, row - 1, column) or {})[1]
  return token and token.type == "variable" and token.start_col == column
end)
vim.lsp.buf.rename("count")
await("the rename", function() return vim.fn.search("größe", "n") == 0 end)

vim.cmd([[%s/count + 1/min(cuont + 1, 2)/]])
await("the slip", function() return codes() == "unknown-name" end)
local slip = vim.diagnostic.get(0)[1]
assert(vim.api.nvim_buf_get_text(0, slip.lnum, slip.col, slip.end_lnum, slip.end_col, {})[1] == "cuont")

go_to("cuont")
local at = vim.lsp.util.make_position_params(0, "utf-16")
local items = vim.lsp.buf_request_sync(0, "textDocument/completion", at, 30000)[1].result
assert(items[1].label == "count", vim.inspect(items))
vim.cmd([[%s/cuont/count/]])
await("no findings", function() return codes() == "" end)

vim.lsp.buf.format({ timeout_ms = 30000 })
vim.cmd.write()
await("the proof", function() return vim.lsp.status():find("proved over") end)
assert(codes() == "")

go_to("order")
vim.lsp.buf.hover()
await("the hover", function() return vim.b.lsp_floating_preview end)
local hover = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview), 0, -1, true)
assert(vim.tbl_contains(hover, "Someone wants one."), vim.inspect(hover))

vim.lsp.buf.references()
await("the references", function() return #vim.fn.getqflist() == 2 end)
vim.cmd.cclose()
vim.lsp.buf.definition()
await("the definition", function() return vim.fn.expand("%:t") == "common.afsm" end)
assert(vim.deep_equal(vim.api.nvim_win_get_cursor(0), { 2, 6 }))

vim.lsp.buf.document_symbol()
await("the outline", function() return #vim.fn.getloclist(0) == 3 end)
