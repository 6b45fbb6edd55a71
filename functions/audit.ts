import { gunzipSync } from 'node:zlib';
import middy from '@middy/core';
import type { CloudWatchLogsEvent, Context } from 'aws-lambda';
import * as z from 'zod';
import { clusters } from '../shared/domain/fleet/clusters';
import { recordFindings } from '../shared/domain/incident/intake';
import type { CorePorts } from '../shared/domain/ports';
import { findingsOfAuditEntry, parseAuditLine } from '../shared/findings/audit-log';
import { MAX_FINDINGS_PER_BATCH } from '../shared/findings/limits';
import type { Finding } from '../shared/findings/schema';
import { chunksOf } from '../shared/util/lists';
import { canonical, counted, digest, plain } from '../shared/util/text';
import { SECOND } from '../shared/util/time';

const MAX_UNZIPPED_MIB = 16;
const TIME_TO_END = 4 * SECOND;
/** A subscription filter named with this and then a cluster's name is for that cluster. */
const FILTER_PREFIX = 'fleetmend.';

const deliverySchema = z.object({
  messageType: z.string(),
  logGroup: z.string(),
  subscriptionFilters: z.array(z.string()).default([]),
  logEvents: z.array(z.object({ id: z.string().optional(), message: z.string() })),
});

type Delivery = z.infer<typeof deliverySchema>;
type AuditHandler = (event: CloudWatchLogsEvent, context: Context) => Promise<{ accepted: number }>;

function deliveryOf(event: CloudWatchLogsEvent): Delivery {
  try {
    const zipped = Buffer.from(event.awslogs.data, 'base64');
    return deliverySchema.parse(
      JSON.parse(gunzipSync(zipped, { maxOutputLength: MAX_UNZIPPED_MIB * 2 ** 20 }).toString()),
    );
  } catch (error) {
    // The parser's message would quote the log.
    const isTooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    throw new Error(
      isTooLarge
        ? `The batch of logs is larger than the limit of ${MAX_UNZIPPED_MIB} MiB.`
        : 'The event is not a batch from a CloudWatch Logs subscription: awslogs.data must be gzipped JSON, in base64.',
    );
  }
}

async function clusterOf(ports: CorePorts, { logGroup, subscriptionFilters }: Delivery): Promise<string> {
  const eksName = /^\/aws\/eks\/([\w-]{1,100})\/cluster$/.exec(logGroup)?.[1];
  if (!eksName) throw new Error(`${plain(logGroup)} is not the log group of an EKS control plane.`);
  const name =
    subscriptionFilters.find((each) => each.startsWith(FILTER_PREFIX))?.slice(FILTER_PREFIX.length) || eksName;
  if (await clusters.get(ports, name)) return name;
  throw new Error(
    `No cluster is registered as ${plain(name)}, so ${logGroup} is not read. Register it, or name its subscription filter ${FILTER_PREFIX}<cluster>.`,
  );
}

/** Each fault once, with its count. Its series comes from the first entry, so a batch that is delivered again counts once. */
function findingsOf({ logEvents }: Delivery): Finding[] {
  const findings = new Map<string, Finding>();
  for (const event of logEvents) {
    for (const found of findingsOfAuditEntry(parseAuditLine(event.message))) {
      const key = canonical(found);
      const { series = digest([event, key], 30), total = 0 } = findings.get(key) ?? {};
      findings.set(key, { ...found, series, total: total + 1 });
    }
  }
  return [...findings.values()];
}

/** Takes an EKS audit log from a CloudWatch Logs subscription. An error makes Lambda try again, and then raises an alarm. */
export const audit = (ports: CorePorts): AuditHandler =>
  middy<CloudWatchLogsEvent, { accepted: number }>().handler(async (event, context) => {
    const deadline = ports.now() + (context.getRemainingTimeInMillis?.() ?? 60 * SECOND) - TIME_TO_END;
    const delivery = deliveryOf(event);
    if (delivery.messageType === 'CONTROL_MESSAGE') return { accepted: 0 };
    const cluster = await clusterOf(ports, delivery);
    let [accepted, unstored] = [0, 0];
    for (const findings of chunksOf(findingsOf(delivery), MAX_FINDINGS_PER_BATCH)) {
      const receipt = await recordFindings(ports, cluster, findings, deadline);
      accepted += receipt.accepted;
      // A flood has an alert of its own.
      unstored += receipt.deferred.length - receipt.overLimit;
    }
    if (unstored > 0) throw new Error(`${counted(unstored, 'finding')} from ${cluster} could not be stored.`);
    return { accepted };
  });
