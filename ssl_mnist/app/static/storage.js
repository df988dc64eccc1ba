// Values that survive a reload of this tab. Keys include the URL's token, which is new at each start.

export const loadValue = (name) => JSON.parse(sessionStorage.getItem(location.pathname + name));

export function saveValue(name, value) {
  try {
    sessionStorage.setItem(location.pathname + name, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(location.pathname + name); // over the quota, so the stored value is stale
  }
}
