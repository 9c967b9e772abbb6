import { request } from "../api.js";
import { emptyState, setTitle } from "../components.js";
import { h } from "../dom.js";

/** @param {() => void} onSuccess */
export function loginForm(onSuccess) {
  setTitle("Log in");
  const token = h("input", {
    type: "password",
    "aria-label": "Token",
    autocomplete: "current-password",
    required: true,
  });
  const problem = h("p", { class: "problem", role: "alert" });
  const form = h("form", { class: "login" }, token, h("button", { class: "primary" }, "Log in"), problem);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    request("POST", "/login", { token: token.value }).then(onSuccess, (error) => (problem.textContent = error.message));
  });
  return emptyState("This server needs its token", "It is the RETENTIA_TOKEN that the server was started with.", form);
}
