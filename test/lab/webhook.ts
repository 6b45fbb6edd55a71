import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { base64 } from './kube-api';
import { listening } from './processes';

let webhooks = 0;

/**
 * A real admission webhook. `review` gets each request, and gives the fields of the response; it may take its time.
 * Resolves to a function that removes it.
 */
export async function startWebhook({ admin, tls, ca }, { kind = 'Validating', rule, ...settings }, review) {
  const server = createServer(tls, async (request, response) => {
    const asked = await json(request);
    const verdict = { uid: asked.request.uid, allowed: true, ...(await review(asked.request)) };
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ ...asked, request: undefined, response: verdict }));
  });
  const name = `lab-${++webhooks}`;
  await admin.create({
    kind: `${kind}WebhookConfiguration`,
    metadata: { name },
    webhooks: [
      {
        name: 'guard.lab.example',
        clientConfig: { url: `https://127.0.0.1:${await listening(server)}`, caBundle: base64(ca) },
        rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], ...rule }],
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        ...settings,
      },
    ],
  });
  return () => admin.delete(`${kind}WebhookConfiguration`, undefined, name);
}
