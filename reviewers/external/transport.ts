import type { Identity } from '../../common/identity.ts';

/** How requests reach one agent. */
export interface Transport {
  identity: Identity;
  /** The resolved program or the address, for people. */
  where: string;
  /** Hidden in whatever the agent says. */
  secrets: (string | undefined)[];
  /** Throws a `UsageError` if no request could succeed. Sends none. */
  check?(): Promise<void>;
  /** Hands over the reply as it arrives, so that one which ends in a failure can still be logged. */
  send(request: string, onReply: (text: string) => void, signal: AbortSignal): Promise<void>;
}
