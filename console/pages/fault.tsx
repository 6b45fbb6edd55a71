import type { JSX } from 'preact';
import { useRef } from 'preact/hooks';
import { BY_URGENCY } from '../../shared/domain/incident/statuses';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { get, list, withQuery } from '../api';
import { Card, Facts, PageHead, Time } from '../components/parts';
import { Empty, Loaded } from '../components/states';
import { Chain } from '../fault/chain';
import { Evidence, History, LastingFix, PatchCard } from '../fault/details';
import { Members } from '../fault/members';
import { PlanCard } from '../fault/plan';
import { Rollout } from '../fault/rollout';
import { Situation } from '../fault/situation';
import { clusterUrl, faultUrl, queryNow } from '../location';
import { useData } from '../use-data';
import { headingOf, isAlert, targetWords } from '../words';

const POLL_MS = 3000;
/** A fingerprint, or the id of an incident or a rollout, which begins with one. */
const ADDRESS = /^([a-z0-9]{12})(?:(-[a-z0-9]{8})|-[a-z0-9]{12})?$/;

function Incident({ incident, group }: { incident: IncidentView; group: IncidentView[] }): JSX.Element {
  const { cluster, rule, headline, target, recheckAt } = incident;
  const above = (
    <>
      <a href="/faults">Faults</a> / {headingOf(incident).about}
    </>
  );
  return (
    <>
      <PageHead above={above} title={headline.title} />
      <div class="columns">
        <div>
          <Situation incident={incident} group={group} />
          <Rollout fingerprint={incident.fingerprint} />
          <Chain incident={incident} />
          <PlanCard incident={incident} />
          <PatchCard incident={incident} />
          <LastingFix incident={incident} />
          <Evidence incident={incident} />
        </div>
        <div id="clusters">
          <Members group={group} current={incident} />
          <Card title="Details">
            <Facts
              of={{
                Cluster: cluster !== '*' && <a href={clusterUrl(cluster)}>{cluster}</a>,
                Object: !isAlert(incident.repair) && `${target.kind} ${targetWords(incident)}`,
                'Managed by': incident.owner,
                'Decided by': rule
                  ? `Policy rule ${rule.number}${rule.name ? ` (${rule.name})` : ''}`
                  : incident.plan && 'The default policy',
                'Reason code': incident.code && <code>{incident.code}</code>,
                'First seen': <Time at={incident.firstSeen} />,
                'Last seen': <Time at={incident.lastSeen} />,
                Reports: incident.count.toLocaleString(),
                'Next look': recheckAt && (Date.parse(recheckAt) > Date.now() ? <Time at={recheckAt} /> : 'due now'),
                Incident: <code>{incident.id}</code>,
              }}
            />
          </Card>
          <History incident={incident} />
        </div>
      </div>
    </>
  );
}

/** The most urgent, or the first with the status that a list's row was showing. */
function firstToShow(group: IncidentView[], status: string | undefined): IncidentView | undefined {
  const rankOf = ({ next }: IncidentView): number => (next.code === status ? -1 : BY_URGENCY.indexOf(next.code));
  return group.toSorted((a, b) => rankOf(a) - rankOf(b) || a.cluster.localeCompare(b.cluster))[0];
}

function NoSuchFault({ address, group }: { address: string; group: IncidentView[] }): JSX.Element {
  const isAddress = ADDRESS.test(address);
  return (
    <>
      <PageHead title="No such fault" />
      {group[0] ? (
        <Empty title="That cluster does not have this fault.">
          <a href={faultUrl(group[0].fingerprint)}>See the clusters that do.</a>
        </Empty>
      ) : (
        <Empty title={isAddress ? "It has expired, or is not your team's." : "That is not an incident's id."}>
          <a href={withQuery('/faults', { search: isAddress ? undefined : address })}>
            {isAddress ? 'See all faults.' : 'Search for it.'}
          </a>
        </Empty>
      )}
    </>
  );
}

export function Fault({ address }: { address: string }): JSX.Element {
  // The page stays with the cluster that it first showed, though another may become more urgent.
  const first = useRef<string>(undefined);
  const { cluster: named, status } = queryNow();
  const [, fingerprint, isIncident] = ADDRESS.exec(address) ?? [];
  const data = useData(
    `${address} ${named}`,
    async () => {
      const group = fingerprint
        ? (await list<IncidentView>('/v1/incidents', { fingerprint, ignored: true })).items
        : [];
      first.current ??= isIncident ? address : firstToShow(group, status)?.id;
      const id = group.find((each) => (named ? each.cluster === named : each.id === first.current))?.id;
      return { group, incident: id ? await get<IncidentView>(`/v1/incidents/${id}`) : undefined };
    },
    POLL_MS,
  );
  return (
    <Loaded data={data}>
      {({ group, incident }) =>
        incident ? (
          <Incident incident={incident} group={group.map((each) => (each.id === incident.id ? incident : each))} />
        ) : (
          <NoSuchFault address={address} group={group} />
        )
      }
    </Loaded>
  );
}
