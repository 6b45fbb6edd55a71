import * as z from 'zod';
import { STATES } from '../../shared/domain/timeline/timeline';

// Each tool is one command that only reads. An assistant can give only the flags that are listed here.

/** An assistant has room for only so much. */
export const MAX_LISTED = 100;

export interface ServerOptions {
  kubeconfig?: string;
  context?: string;
  kinds?: string;
  dataDir: string;
}

/** A command line. The names of `flags` are in camel case. */
export interface Call {
  command: string[];
  operands?: string[];
  flags: Record<string, string | number | boolean | string[] | undefined>;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  description: string;
  input: Input;
  call(input: z.infer<Input>, server: ServerOptions): Call;
}

const tool = <Input extends z.ZodObject>(definition: Tool<Input>): Tool => definition;
const text = (description: string): z.ZodOptional<z.ZodString> => z.string().min(1).optional().describe(description);
const flag = (description: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(description);
const context = text("A context of the user's kubeconfig. The default is the current one.");
const namespace = text("The object's namespace. The default is the context's.");

function clusterFlags(asked: string | undefined, { kubeconfig, context, kinds }: ServerOptions): Call['flags'] {
  if (context && asked && asked !== context) throw new Error(`This server may ask only the context ${context}.`);
  return { kubeconfig, context: context ?? asked, kinds };
}

export const TOOLS: Record<string, Tool> = {
  why: tool({
    description:
      'Says why a Kubernetes workload, pod, Job, Ingress, Gateway or ServiceAccount fails. It follows the references to the broken Secret, key, account or binding, and gives the fix. If the cause is not a credential, it says what it saw.',
    input: z.strictObject({
      object: z.string().describe('KIND/NAME, such as deployment/api.'),
      can: text('Ask instead why its account may or may not do this, such as "list pods".'),
      ...{ namespace, context },
    }),
    call: ({ object, context, ...flags }, server) => ({
      command: ['why'],
      operands: [object],
      flags: { ...flags, ...clusterFlags(context, server) },
    }),
  }),

  'used-by': tool({
    description:
      'Lists what would break without a Secret, one of its keys, a ServiceAccount, a role or a binding, and which pods would need a restart after a rotation.',
    input: z.strictObject({
      object: z.string().describe('KIND/NAME, such as secret/db.'),
      key: text('Only the users of this key of a Secret.'),
      ...{ namespace, context },
    }),
    call: ({ object, context, ...flags }, server) => ({
      command: ['used-by'],
      operands: [object],
      flags: { ...flags, ...clusterFlags(context, server) },
    }),
  }),

  credentials: tool({
    description:
      'Lists Secrets, certificates and tokens, with when they expire, who uses them and what makes them. It never gives a value.',
    input: z.strictObject({
      namespace: text('Only this namespace. The default is all of them.'),
      expiresWithin: text('Only those that have expired, or will within this time, such as 30d or 12h.'),
      unused: flag('Only those that nothing uses.'),
      stale: flag('Only those of which a pod holds an old value.'),
      context,
      fleet: flag("Ask fleetmend's back end about every cluster, instead of asking one cluster."),
      cluster: text('With fleet: only this cluster.'),
      team: text("With fleet: only this team's."),
      after: text('With fleet: the "next" of the last answer, to get the next page.'),
    }),
    call: ({ context, ...flags }, server) => ({
      command: ['credentials'],
      flags: flags.fleet
        ? { ...flags, context, dataDir: server.dataDir, limit: MAX_LISTED }
        : { ...flags, ...clusterFlags(context, server) },
    }),
  }),

  scan: tool({
    description:
      'Finds Secret, ServiceAccount and RBAC faults in a repository, a chart or manifests, or with no paths in a cluster. It renders overlays and charts, and downloads nothing.',
    input: z.strictObject({
      paths: z
        .array(z.string().regex(/^(?!-$)./, 'A path cannot be empty, or "-".'))
        .default([])
        .describe('Files or folders. Leave it out to scan a cluster.'),
      base: text('A git revision, such as main. It then reports what the change since then takes away from its users.'),
      live: flag('With paths: also check them against the cluster.'),
      namespace: text('Scan only this namespace. With paths: where objects that state none will go.'),
      release: text('The Helm release that a chart is for.'),
      values: z.array(z.string().min(1)).optional().describe('Files of values for a chart.'),
      context,
    }),
    call: ({ paths, context, ...flags }, server) => ({
      command: ['scan'],
      operands: paths,
      flags: {
        ...flags,
        ...(flags.live || paths.length === 0 ? clusterFlags(context, server) : { context, kinds: server.kinds }),
      },
    }),
  }),

  'list-incidents': tool({
    description: "Lists the incidents that fleetmend's back end has for the fleet, newest first.",
    input: z.strictObject({
      cluster: text('Only in this cluster. * matches anything.'),
      label: z.array(z.string().min(1)).optional().describe('Only in clusters with all of these, each as key=value.'),
      namespace: text('Only in this namespace. * matches anything.'),
      name: text(
        'Only those about the object with this name, or that affect the workload with it. * matches anything.',
      ),
      team: text('Only those that this team sees.'),
      code: text('Only those with this reason code, such as secret-missing.'),
      search: text('Only those that have all of these words in their workloads, cause, status or id.'),
      state: z.enum(STATES).optional().describe('Only in this state.'),
    }),
    call: (flags, { dataDir }) => ({ command: ['incident', 'list'], flags: { ...flags, dataDir } }),
  }),

  'show-incident': tool({
    description:
      'Shows one incident: its cause, plan, risks, lasting fix and history. Only a person can approve or reject it.',
    input: z.strictObject({ id: z.string().min(1).describe("The incident's id.") }),
    call: ({ id }, { dataDir }) => ({ command: ['incident', 'show'], operands: [id], flags: { dataDir } }),
  }),
};
