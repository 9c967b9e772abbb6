// Where the server sends its events, and the log of what it has sent. For administrators.
import { announce } from "../../lib/action.js";
import { paging, remember, remembered } from "../../lib/address.js";
import { api } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { dotted, plural, when } from "../../lib/format.js";
import { me } from "../../lib/session.js";
import {
  actionButton,
  button,
  card,
  commandBox,
  emptyState,
  heading,
  note,
  pager,
  pill,
  select,
  setTitle,
} from "../../ui/components.js";
import { confirmed, formDialog } from "../../ui/dialogs.js";
import { field, tickField } from "../../ui/form.js";

/** @typedef {Api["Webhook"]} Webhook */
/** @typedef {(webhook: Webhook) => void} OnSaved Gets the reply, which may have a new secret. */

const PAGE = 50;
/** @type {Record<Webhook["events"][number], string>} */
const EVENTS = {
  "version.shipped": "A version goes live",
  "version.kept_back": "A version is kept back",
  "job.failed": "A job fails",
  drift: "A model's requests drift",
  "experiment.finished": "An experiment finishes",
  "folder.problem": "A followed folder has a problem",
};
const TYPES = /** @type {Webhook["events"]} */ (Object.keys(EVENTS));
const STATUSES = {
  delivered: ["Delivered", "completed"],
  failed: ["Failed", "failed"],
  pending: ["Pending", "warning"],
};

/** @type {Page} */
export async function webhooksPage(_, visit) {
  setTitle("Webhooks");
  if (me().role !== "administrator")
    return () => emptyState("Webhooks are for administrators", "Ask one to have events sent to you.");
  async function load() {
    const webhooks = await api.get("/webhooks");
    const webhook_id = webhooks.find(({ id }) => id === remembered().webhook)?.id;
    return { webhooks, webhook_id, log: await api.get("/deliveries", { webhook_id, ...paging(PAGE) }) };
  }
  const watcher = await visit.watch(load, { every: () => 2000 });
  /** The one whose secret has just been made. @type {Webhook | undefined} */
  let issued;
  /** @type {OnSaved} */
  function onSaved(saved) {
    if (saved.secret) issued = saved;
  }
  return () => {
    const { webhooks, webhook_id = "", log } = watcher.value;
    const add = button("New webhook", () => webhookDialog(undefined, onSaved), "primary");
    const about = "Have Slack, or a program of your own, told when a version ships, a job fails or requests drift.";
    const around = { note: webhooks.length > 0 && about, actions: webhooks.length > 0 && add };
    return [
      heading({ crumb: ["Accounts", "#/account"], ...around }, h("h1", {}, "Webhooks")),
      issued && webhooks.some(({ id }) => id === issued?.id) && secretCard(issued),
      webhooks.length
        ? [receiversCard(webhooks, onSaved), logCard(log, webhooks, webhook_id)]
        : emptyState("No one is told yet", about, add),
    ];
  };
}

/** @param {Webhook} webhook */
function secretCard({ name, secret }) {
  const note = "A receiver of your own checks signatures with it; Slack needs none. It is not shown again.";
  return card({ title: `The secret of ${name}`, id: "secret", note }, commandBox(secret ?? ""));
}

/** @param {Webhook[]} webhooks @param {OnSaved} onSaved */
const receiversCard = (webhooks, onSaved) =>
  card(
    { title: "Receivers", id: "webhooks" },
    h("ul", { class: "entries" }, ...webhooks.map((one) => receiver(one, onSaved))),
  );

/** @param {Webhook} webhook @param {OnSaved} onSaved */
function receiver(webhook, onSaved) {
  const { id: webhook_id, name, origin, events, is_active } = webhook;
  const test = async () => report(await api.post("/webhooks/{webhook_id}/test", { webhook_id }));
  const toggle = () => api.patch("/webhooks/{webhook_id}", { webhook_id }, { is_active: !is_active });
  const remove = async () =>
    (await confirmed(`Remove ${name}?`, "Its log goes too, and what it has yet to be sent.", "Remove")) &&
    api.delete("/webhooks/{webhook_id}", { webhook_id });
  /** @param {string} text @param {() => unknown} run */
  const tool = (text, run, kind = "") => actionButton(text, run, `small ${kind}`, { "aria-label": `${text} ${name}` });
  const wanted = events.length === TYPES.length ? "Every event" : events.map((type) => EVENTS[type]).join(" · ");
  const title = h("div", { class: "pills" }, h("strong", {}, name), !is_active && pill("Paused", "paused"));
  const tools = [
    is_active && tool("Test", test),
    tool("Change", () => webhookDialog(webhook, onSaved)),
    tool(is_active ? "Pause" : "Resume", toggle),
    tool("Remove", remove, "danger"),
  ];
  const words = h("div", {}, title, note(dotted(`${origin}/…`, wanted)));
  return h("li", { key: webhook_id }, words, h("div", { class: "actions" }, tools));
}

/** @param {Api["Delivery"]} delivery */
function report({ status, outcome }) {
  const failure = outcome ? `It was not delivered. ${outcome}` : "It waits its turn. The log will show how it went.";
  announce(status === "delivered" ? `It was delivered: ${outcome}` : failure);
}

/** @param {Api["Page_Delivery_"]} page @param {Webhook[]} webhooks @param {string} chosen */
function logCard(page, webhooks, chosen) {
  const names = { "": "All", ...Object.fromEntries(webhooks.map(({ id, name }) => [id, name])) };
  const choose = (/** @type {string} */ id) => remember({ webhook: id || undefined, offset: undefined });
  const rows = page.items.map((one) =>
    logEntry(
      one,
      webhooks.find(({ id }) => id === one.webhook_id),
    ),
  );
  return card(
    { title: "Log", id: "deliveries", tools: webhooks.length > 1 && select("Receiver", names, chosen, choose) },
    rows.length ? h("ul", { class: "entries" }, rows) : note("Nothing has been sent yet."),
    pager(page),
  );
}

/** @param {Api["Delivery"]} delivery @param {Webhook | undefined} webhook */
function logEntry({ id: delivery_id, event, text, status, attempts, outcome, created_at, due_at }, webhook) {
  const retry = async () => report(await api.post("/deliveries/{delivery_id}/retry", { delivery_id }));
  const next = due_at && (webhook?.is_active ? attempts > 0 && `next at ${when(due_at)}` : "waits until it is resumed");
  const tries = attempts > 1 && plural(attempts, "attempt");
  const facts = dotted(when(created_at), event, `to ${webhook?.name ?? "–"}`, outcome?.replace(/\.$/, ""), tries, next);
  const [word, tone] = STATUSES[status];
  const again = webhook?.is_active && attempts > 0 && actionButton("Send again", retry, "small");
  const words = h("div", {}, h("p", {}, text), note(facts));
  return h("li", { key: delivery_id }, words, h("div", { class: "actions" }, pill(word, tone), again));
}

/** Makes a webhook, or changes one. @param {Webhook | undefined} webhook @param {OnSaved} onSaved */
function webhookDialog(webhook, onSaved) {
  const typed = { name: webhook?.name ?? "", ...Object.fromEntries((webhook?.events ?? TYPES).map((t) => [t, "on"])) };
  const about = "Events name the model or the experiment. They carry no sample, and no error's text.";
  const url = {
    label: "URL",
    help: webhook ? "Empty keeps the present one." : "Such as Slack's incoming webhook. Only its host is shown again.",
    fallback: webhook ? `${webhook.origin}/…` : "https://",
    input: { required: !webhook },
  };
  /** @param {Form} form */
  const view = (form) => [
    field(form, "name", { input: { required: true } }),
    field(form, "url", url),
    h("fieldset", {}, h("legend", {}, "Tell it when"), ...TYPES.map((type) => tickField(form, type, EVENTS[type]))),
    webhook && tickField(form, "new_secret", "Make a new secret. The old one signs nothing more."),
  ];
  /** @param {Texts} given */
  async function send(given) {
    const { name, url } = given;
    const events = TYPES.filter((type) => given[type]);
    const changes = { name, events, url: url || null, new_secret: Boolean(given.new_secret) };
    onSaved(
      await (webhook
        ? api.patch("/webhooks/{webhook_id}", { webhook_id: webhook.id }, changes)
        : api.post("/webhooks", {}, { name, url, events })),
    );
  }
  const words = webhook ? { title: `Change ${webhook.name}`, verb: "Save" } : { title: "New webhook", verb: "Create" };
  formDialog({ ...words, about, typed }, view, send);
}
