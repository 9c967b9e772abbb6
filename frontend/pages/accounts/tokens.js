// API tokens, and the keys that can only call one model.
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";
import { actionButton, card, select, table, tableRow } from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { field, fields } from "../../ui/form.js";

/** @param {Api["Token"][]} tokens @param {(token: Api["Token"]) => void} onIssued Gets a new one, with its secret. */
export function tokensCard(tokens, onIssued) {
  const rows = tokens.map((token) => tableRow(cells(token), token.id));
  const note = "For scripts, as RETENTIA_TOKEN or Authorization: Bearer.";
  return card(
    { title: "API tokens", id: "tokens", note, tools: actionButton("New token", () => tokenDialog(onIssued)) },
    rows.length > 0 && table(["Name", "User", "Can do", "Made", "Expires", "Revoke"], rows),
  );
}

/** @param {Api["Token"]} token */
function cells({ id: token_id, name, user, model_id, created_at, expires_at }) {
  const revoke = async () =>
    (await confirmed(`Revoke ${name}?`, "Whatever uses it is refused from then on.", "Revoke")) &&
    api.delete("/tokens/{token_id}", { token_id });
  return [
    name,
    user ?? "The server's token",
    model_id
      ? h("a", { href: `#/models/${encodeURIComponent(model_id)}` }, "Only calls one model")
      : "All that its user can",
    when(created_at),
    expires_at ? when(expires_at) : "Never",
    actionButton("Revoke", revoke, "small danger", { "aria-label": `Revoke ${name}` }),
  ];
}

/** @param {(token: Api["Token"]) => void} onIssued */
async function tokenDialog(onIssued) {
  const { items } = await api.get("/models", { limit: 200 });
  const scopes = {
    "": "All that I can",
    ...Object.fromEntries(items.map(({ id, name }) => [id, `Only call ${name}`])),
  };
  const lifetime = { label: "Days until it expires", fallback: "Never", input: { type: "number", step: "any" } };
  formDialog(
    { title: "New token", about: "Only its hash is kept.", verb: "Create" },
    (form) => [
      fields(field(form, "name", { input: { required: true } }), field(form, "days", lifetime)),
      select("It can do", scopes, form.typed.model ?? "", (id) => form.change("model", id)),
    ],
    ({ name, model, days }) =>
      api.post("/tokens", {}, { name, model_id: model || null, days: days ? Number(days) : null }).then(onIssued),
  );
}
