// The aircraft and the edits made to them. Edits lie over the originals, and are kept in the browser.

class Store {
  constructor(data, onChange) {
    this.data = data;
    this.onChange = onChange;
    this.originals = data.scenes.flatMap((scene, index) => scene.aircraft.map((row) => ({ ...row, scene: index })));
    this.state = { threshold: data.threshold, edits: {}, history: [] };
    this.kept = true;
    try {
      Object.assign(this.state, JSON.parse(localStorage.getItem(`planform:${data.id}`)));
    } catch {
      this.kept = false;
    }
    this.rebuild();
  }

  rebuild() {
    this.items = this.originals.map((row, id) => ({ ...row, id }));
    for (const [id, edit] of Object.entries(this.state.edits)) this.items[id] = { ...this.items[id], ...edit, id: +id };
  }

  commit() {
    try {
      localStorage.setItem(`planform:${this.data.id}`, JSON.stringify(this.state));
    } catch {
      this.kept = false;
    }
    this.onChange();
  }

  // Correcting an aircraft also accepts it.
  edit(id, changes) {
    const { edits, history } = this.state;
    history.push([id, edits[id] ?? null]);
    edits[id] = { ...edits[id], verdict: "accepted", ...changes };
    this.rebuild();
    this.commit();
  }

  add(scene, box, label) {
    const id = this.items.length;
    this.edit(id, { scene, box, label, score: 1, knows: "nose", added: true });
    return id;
  }

  undo() {
    if (!this.state.history.length) return null;
    const [id, before] = this.state.history.pop();
    if (before) this.state.edits[id] = before;
    else delete this.state.edits[id];
    this.rebuild();
    this.commit();
    return id < this.items.length ? id : null;
  }

  setThreshold(threshold) {
    this.state.threshold = threshold;
    this.commit();
  }

  status(item) {
    if (item.change) return item.change;
    if (item.verdict === "accepted" && item.added) return "added";
    return item.verdict ?? (item.score >= this.state.threshold ? "unreviewed" : "doubtful");
  }

  counted(item) {
    return !["rejected", "doubtful"].includes(this.status(item));
  }

  reshaped(item) {
    return Boolean(this.state.edits[item.id]?.box);
  }

  // Planform's own measures where the box is untouched; the page's, which are a little rougher, where it is not.
  measures(item) {
    const metres = Boolean(this.data.scenes[item.scene].gsd), own = !this.reshaped(item), nosed = item.knows === "nose";
    const span = (own ? item.wingspan_m : null) ?? item.box[3];
    return {
      length: (own ? item.length_m : null) ?? item.box[2],
      span,
      heading: nosed ? ((own ? item.heading_deg : null) ?? item.box[4]) : null,
      unit: metres ? "m" : "px",
      sizeClass: metres && nosed ? ("ABCDEF"[this.data.sizeLimits.findIndex((limit) => span < limit)] ?? "over F") : undefined,
    };
  }

  // What `planform review` reads.
  toFile() {
    const aircraft = this.items.map((item) => {
      const scene = this.data.scenes[item.scene], toPixels = new DOMMatrix(scene.toWorld).inverse();
      const corners = this.reshaped(item) ? cornersOf(item.box).flatMap((point) => mapped(toPixels, point)) : item.corners;
      const named = corners.map((value, index) => ["xy"[index % 2] + ((index >> 1) + 1), value]);
      const { label, score, knows } = item;
      return { source: scene.source, label, score, knows, review: this.status(item), ...Object.fromEntries(named) };
    });
    return JSON.stringify({ ...this.data.described, aircraft });
  }
}
