import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { dynamoStore } from '../../shared/adapters/aws/dynamodb';
import { eventBridgeBus } from '../../shared/adapters/aws/eventbridge';
import { clientSettings } from '../../shared/adapters/aws/settings';
import type { CorePorts, Log } from '../../shared/domain/ports';

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`The variable ${name} is not set.`);
  return value;
}

/** Straight to standard output: the runtime would prefix console's lines, and CloudWatch could not read them as JSON. */
const write = (entry: object): void => void process.stdout.write(`${JSON.stringify(entry)}\n`);

function cloudWatchLog(Namespace: string): Log {
  return {
    info: (message, fields) => write({ level: 'info', message, ...fields }),
    trace: (message, fields) => write({ level: 'info', message, ...fields }),
    error: (message, fields) => write({ level: 'error', message, ...fields }),
    // CloudWatch's embedded metric format.
    count(Name, value) {
      if (value === 0 && Name !== 'OverdueSeconds') return;
      write({
        _aws: { Timestamp: Date.now(), CloudWatchMetrics: [{ Namespace, Dimensions: [[]], Metrics: [{ Name }] }] },
        [Name]: value,
      });
    },
  };
}

/** `attemptMs` is how long a call to the table may stall before it is made again. */
export function corePorts(attemptMs?: number): CorePorts {
  // The SDK would otherwise use a host name with the account's id, which a VPC's firewall may not allow.
  const dynamo = new DynamoDBClient({ ...clientSettings(attemptMs), accountIdEndpointMode: 'disabled' });
  return {
    store: dynamoStore(setting('TABLE'), Date.now, dynamo),
    bus: eventBridgeBus(setting('BUS'), new EventBridgeClient(clientSettings())),
    log: cloudWatchLog(setting('METRICS')),
    now: Date.now,
  };
}
