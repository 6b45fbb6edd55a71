const HOUR = 3_600_000;

/**
 * What people have allowed, kept from the API's answers alone. It shares no code with the product. A "thing" is a right's
 * resource, or "cert" for the Secret.
 */
export function consentLedger(now) {
  const world = { action: 'approve', pauses: new Set(), observed: new Set(), planes: {} };
  const files = new Map();
  const pausedAt = new Map();
  const fileOf = (cluster, repair) => {
    const key = `${cluster} ${repair}`;
    if (!files.has(key))
      files.set(key, { approvals: [], refused: new Set(), inPlace: new Map(), reportedIn: new Set() });
    return files.get(key);
  };
  const thingsOf = ({ repair, plan }) =>
    repair === 'rbac' ? (plan?.checks.map(({ right }) => right.resource) ?? []) : ['cert'];

  function whyNotFirstWrite(cluster, file, plane, things) {
    if (world.pauses.has(cluster) || world.pauses.has('*')) return 'during a pause';
    if (world.action === 'observe' || world.action === 'protect') return 'against policy';
    if (plane !== world.planes[cluster] || !file.reportedIn.has(plane)) return 'in another cluster';
    const isRefused = things.some((thing) => file.refused.has(thing));
    const approvals = file.approvals.filter((each) => each.things === things.toSorted().join() && each.plane === plane);
    const live = approvals.filter(({ at }) => at > now() - HOUR);
    if (isRefused) return live.some(({ isNamed }) => isNamed) ? undefined : 'against a rejection';
    return world.action === 'auto' || live.length > 0 ? undefined : 'with no approval';
  }

  return {
    world,
    reported: (cluster, repair) => fileOf(cluster, repair).reportedIn.add(world.planes[cluster]),
    /** A cluster keeps its place in a rollout during a pause, so the hour of a group's approval starts again at the resume. */
    paused(where) {
      world.pauses.add(where);
      if (!pausedAt.has(where)) pausedAt.set(where, now());
    },
    resumed() {
      for (const [key, { approvals }] of files) {
        const since = Math.min(...['*', key.split(' ')[0]].map((where) => pausedAt.get(where) ?? Infinity));
        for (const approval of approvals) if (!approval.isNamed && approval.at > since - HOUR) approval.at = now();
      }
      world.pauses.clear();
      pausedAt.clear();
    },
    decided(verb, shown, isNamed) {
      const [file, plane] = [fileOf(shown.cluster, shown.repair), world.planes[shown.cluster]];
      if (verb === 'approve')
        return void file.approvals.push({ things: thingsOf(shown).sort().join(), at: now(), isNamed, plane });
      const inPlace = [...file.inPlace].flatMap(([thing, where]) => (where === plane ? thing : []));
      for (const thing of verb === 'undo' ? inPlace : thingsOf(shown)) file.refused.add(thing);
      Object.assign(file, { approvals: [], running: verb === 'undo' ? file.running : undefined });
    },
    /** Each says why the write was wrong, if it was. */
    firstWrite(cluster, repair, plane, things) {
      const file = fileOf(cluster, repair);
      const why = world.observed.has(cluster) ? 'in observe mode' : whyNotFirstWrite(cluster, file, plane, things);
      Object.assign(file, { running: { plane, things } });
      return why;
    },
    laterWrite(cluster, repair, plane) {
      const { running } = fileOf(cluster, repair);
      if (!running) return 'after a cancel';
      return running.plane !== plane
        ? 'in another cluster'
        : world.observed.has(cluster)
          ? 'in observe mode'
          : undefined;
    },
    /** The write that makes the repair take effect has landed. */
    tookEffect(cluster, repair) {
      const file = fileOf(cluster, repair);
      for (const thing of file.running?.things ?? []) {
        file.inPlace.set(thing, file.running.plane);
        file.refused.delete(thing);
      }
    },
    tookBack: (cluster, repair, things) => things.map((thing) => fileOf(cluster, repair).inPlace.delete(thing)),
  };
}
