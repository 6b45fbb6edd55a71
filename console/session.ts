import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { FleetView } from '../functions/routes/overview';
import type { CallerView } from '../functions/routes/sign-in';
import type { Scope } from '../shared/domain/access/authorize';
import type { Data } from './use-data';

interface Session {
  me: CallerView;
  fleet: Data<FleetView>;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export const useSession = (): Session => useContext(SessionContext) as Session;

/** Whether someone has a scope for the whole fleet. It only hides buttons: the back end decides. */
export const hasScope = ({ scopes }: CallerView, needed: Scope): boolean =>
  scopes.some((scope) => scope === needed || scope === 'admin' || needed === 'read');
