// Counts the page's short timers, since a page that has set one has probably more to draw.
(() => {
  const pending = new Set(), { setTimeout: set, clearTimeout: clear } = window;
  let depth = 0; // a clock or a poll sets timers from timers for ever
  window.setTimeout = (work, delay, ...rest) => {
    if (typeof work !== "function") return set(work, delay, ...rest);
    const own = depth + 1;
    const id = set(() => {
      pending.delete(id);
      depth = own;
      try {
        work.apply(window, rest);
      } finally {
        depth = 0;
      }
    }, delay);
    if (!(delay > 1500) && own <= 3) pending.add(id);
    return id;
  };
  window.clearTimeout = (id) => (pending.delete(id), clear(id));
  Object.defineProperty(window, "adjudgeTimers", { get: () => pending.size });
})();
