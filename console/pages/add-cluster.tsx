import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { ClusterView } from '../../functions/routes/clusters';
import { get } from '../api';
import { Card, Copyable, HealthBadge, PageHead } from '../components/parts';
import { Empty, Notice } from '../components/states';
import { clusterUrl } from '../location';
import { useSession } from '../session';
import { type Data, useData } from '../use-data';

/** Nothing that these take means anything to a shell. */
const FIELDS = {
  name: {
    label: 'Name',
    hint: 'prod-eu-1',
    form: /^[A-Za-z0-9][\w.-]{0,99}$/,
    rule: 'letters, digits, dots, dashes and underscores',
  },
  labels: {
    label: 'Labels, for policy, teams and waves (optional)',
    hint: 'env=prod region=eu',
    form: /^(?:[A-Za-z0-9][\w./-]*=[\w.-]{0,63}(?:[ ,]+|$))*$/,
    rule: 'key=value pairs, with spaces between them',
  },
  image: {
    label: "Your repository for fleetmend's image",
    hint: 'registry.example/fleetmend-forwarder',
    form: /^[a-z0-9][\w.-]*(?::\d+(?=\/))?[\w./-]*$/,
    rule: "a repository's name, with no tag",
  },
};

type Values = Record<keyof typeof FIELDS, string>;

/** Each command runs only if the one before it succeeded. */
function commandsFor({ name, labels, image }: Values, isPerson: boolean): string {
  const flags = labels.split(/[ ,]+/).flatMap((label) => (label ? ` --label ${label}` : []));
  return [
    `export FLEETMEND_URL=${location.origin}`,
    ...(isPerson ? ['fleetmend login'] : []),
    `fleetmend cluster add ${name} --image ${image}${flags.join('')}`,
  ].join(' &&\n');
}

/** The cluster of a name. It is new only if this page has seen that the name was free. */
function useRegistration(name: string | undefined): Data<ClusterView | undefined> & { isNew: boolean } {
  const freeNames = useRef(new Set<string | undefined>()).current;
  const data = useData(name ?? '', async () => (name ? get<ClusterView>(`/v1/clusters/${name}`) : undefined));
  if (data.error?.status === 404) freeNames.add(name);
  return { ...data, isNew: freeNames.has(name) };
}

function Arrival({ name, data: { value, error } }: { name: string; data: Data<ClusterView | undefined> }): JSX.Element {
  return value ? (
    <p role="status">
      <a href={clusterUrl(name)}>{name}</a> is registered. <HealthBadge state={value.health.state} />
    </p>
  ) : (
    <p class="muted">
      {error?.status === 404 ? `${name} is not registered yet. It shows here once it is.` : error?.message}
    </p>
  );
}

export function AddCluster(): JSX.Element {
  const isPerson = useSession().me.name.startsWith('user:');
  const [typed, setTyped] = useState<Values>({ name: '', labels: '', image: '' });
  const keys = Object.keys(FIELDS) as (keyof Values)[];
  const values = Object.fromEntries(keys.map((key) => [key, typed[key].trim()])) as Values;
  const isValid = (key: keyof Values): boolean => FIELDS[key].form.test(values[key]);
  const registration = useRegistration(isValid('name') ? values.name : undefined);
  const isTaken = registration.value !== undefined && !registration.isNew;
  return (
    <>
      <PageHead
        above={<a href="/clusters">Clusters</a>}
        title="Add a cluster"
        about="Its agent dials out, so the back end holds no credential for it. It starts in observe mode, and writes nothing."
      />
      <Card title="1. Describe it">
        <div class="fields">
          {keys.map((key) => (
            <label key={key}>
              {FIELDS[key].label}
              <input
                value={typed[key]}
                placeholder={FIELDS[key].hint}
                autocapitalize="off"
                spellcheck={false}
                aria-invalid={Boolean(values[key]) && !isValid(key)}
                onInput={({ currentTarget }) => setTyped({ ...typed, [key]: currentTarget.value })}
              />
              {values[key] && !isValid(key) && <span class="alarming">Use {FIELDS[key].rule}.</span>}
            </label>
          ))}
        </div>
        {isTaken && (
          <Notice tone="warn">
            <a href={clusterUrl(values.name)}>{values.name}</a> is registered already. For another cluster, choose
            another name.
          </Notice>
        )}
      </Card>
      <Card title="2. Paste this where it is kubectl's current context">
        {keys.every(isValid) ? (
          <>
            {['127.0.0.1', 'localhost', '[::1]'].includes(location.hostname) && (
              <Notice tone="warn">
                A cluster cannot reach {location.hostname}. Add --backend-url, with an address of this back end that it
                can reach.
              </Notice>
            )}
            <p class="muted">
              It needs Helm. It checks first, says what it will change, and asks.
              {!isPerson && ' First set FLEETMEND_TOKEN to a token with the scope register.'}
            </p>
            <Copyable text={commandsFor(values, isPerson)} what="the commands" />
            {!isTaken && <Arrival name={values.name} data={registration} />}
          </>
        ) : (
          <Empty title="The commands show here once there is a name and a repository.">
            No image is published, so build and push one first, as "How do I add a fleet?" in the manual says.
          </Empty>
        )}
      </Card>
    </>
  );
}
