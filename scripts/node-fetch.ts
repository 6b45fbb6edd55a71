// Takes the place of node-fetch in the bundles. The Kubernetes library imports that, and fleetmend never has it send a request.
// The real one is slow to load, and makes Node 22 and later warn about punycode at each start.

export default (...request: Parameters<typeof fetch>): Promise<Response> => fetch(...request);

/** A function, so that Node loads its own class only if this is called. */
export function Headers(...given: ConstructorParameters<typeof globalThis.Headers>): globalThis.Headers {
  return new globalThis.Headers(...given);
}
