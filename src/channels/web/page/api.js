// Calls to the box over HTTP. A refusal is thrown, as an error whose message can be shown.

import { language, sentence, t } from "./words.js";

/** @typedef {{status: number, text: string, json: any, remark: string}} Done */

/** @param {string} path @param {RequestInit} [options] @returns {Promise<Done>} */
export async function exchange(path, options) {
  const response = await fetch(path, { ...options, headers: { "Accept-Language": language } }).catch(() => {
    throw new Error(t("The box does not answer. Is it on, and are you on its network?"));
  });
  const done = await response
    .json()
    .catch(() => ({ remark: t("The box answered with HTTP {status}.", { status: response.status }) }));
  if (!response.ok) throw new Error(sentence(done.remark));
  return done;
}

/** @param {string} path */
export const get = async (path) => (await exchange(path)).json;

/** @param {string} path @param {unknown} body */
export const post = (path, body) => exchange(path, { method: "POST", body: JSON.stringify(body) });

/** Makes one of the requests in `docs/protocol.md`. @param {string | object} request */
export const request = (request) => post("api", request);

/** The same, for its result alone. @param {string | object} wanted */
export const call = async (wanted) => (await request(wanted)).json;

/** @param {File} file @returns {Promise<string>} its path in the workspace */
export async function upload(file) {
  const most = 25;
  if (file.size > most << 20) throw new Error(t("{name} is larger than {most} MiB.", { name: file.name, most }));
  return (await exchange(`api/file?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file })).json
    .path;
}
