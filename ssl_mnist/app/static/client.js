// The API client: polls the server's state and sends queued changes. No key press waits for either.

import { formatCount, showToast } from "./components.js";
import { loadValue, saveValue } from "./storage.js";

const UNREACHABLE = "The server does not respond. Start ssl-mnist label again, and open its new URL.";

export const client = {
  state: null,
  images: new Map(), // the records of `state`, by index
  outbox: loadValue("outbox") ?? [], // calls that `state` does not reflect yet
  error: null, // the message of the last synchronization's failure
};

export async function callApi(name, body = {}) {
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(body) }).catch(() => null);
  if (response?.ok) return response.json();
  if ([400, 409].includes(response?.status)) throw new Error((await response.json()).error);
  throw new Error(response && response.status !== 403 ? "The server failed. See its terminal." : UNREACHABLE);
}

export const showError = (error) => showToast(error.message);

/** Call the API once, and report a failure in a toast. */
export const runAction = (name, body) => callApi(name, body).then(requestSync, showError);

/** Queue a call, which is retried until it succeeds. */
export function enqueueCall(name, body) {
  setOutbox([...client.outbox, { name, body }]);
  requestSync();
}

export function setOutbox(outbox) {
  client.outbox = outbox;
  saveValue("outbox", outbox);
}

export const getUnsentCalls = () => client.outbox.filter((call) => !call.isSent);
export const requestRender = () => dispatchEvent(new Event("render"));

export const getPendingBodies = (name) => client.outbox.filter((call) => call.name === name).map((call) => call.body);

export const countGridImages = (kind) => client.state.groups[kind].reduce((sum, [, size]) => sum + size, 0);

/** Whether the state reflects every call, and its predictions reflect every label. */
export function isSettled() {
  const { worker, revision } = client.state;
  const isRescoring = worker.is_scoring && !worker.model_progress;
  return !client.outbox.length && !isRescoring && (!worker.embedded_count || worker.revision === revision);
}

let [wakeUp, nextSync] = [Promise.withResolvers(), Promise.withResolvers()];

/** Return a promise that resolves after a synchronization that starts later than this call. */
export function requestSync() {
  wakeUp.resolve();
  return nextSync.promise;
}

/** Synchronize forever. `getVisibleIndices` returns the images whose records the view needs. */
export async function pollServer({ getVisibleIndices, onSync }) {
  for (;;) {
    const currentSync = nextSync;
    [wakeUp, nextSync] = [Promise.withResolvers(), Promise.withResolvers()];
    await syncState(getVisibleIndices);
    currentSync.resolve();
    if (client.state) onSync();
    setTimeout(wakeUp.resolve, getPollInterval());
    await wakeUp.promise;
  }
}

async function syncState(getVisibleIndices) {
  const previous = JSON.stringify(client);
  let message = await flushOutbox().catch((error) => error.message);
  try {
    const state = await callApi("get_state", { visible_indices: getVisibleIndices() });
    const addedCount = state.image_count - (client.state ?? state).image_count;
    if (addedCount > 0) showToast(`Found ${formatCount(addedCount, "new image")}.`);
    // A record that is not refreshed could be stale, so it is dropped.
    Object.assign(client, { state, images: new Map(state.images.map((image) => [image.index, image])) });
    setOutbox(getUnsentCalls());
  } catch (error) {
    message = error.message;
  }
  client.error = message ?? null;
  if (JSON.stringify(client) !== previous) requestRender();
}

async function flushOutbox() {
  for (const call of getUnsentCalls()) {
    const rejected = await callApi(call.name, call.body);
    call.isSent = true;
    if (rejected?.length) {
      const images = formatCount(rejected.length, "image");
      showToast(`${images} not changed: the label was changed elsewhere, or comes from a class directory.`);
    }
  }
}

/** In milliseconds. It is short while the predictions lag behind the labels. */
function getPollInterval() {
  const { state, error } = client;
  if (!state || error || document.hidden) return 1000;
  return isSettled() ? 400 : 60;
}
