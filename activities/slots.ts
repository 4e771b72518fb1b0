// An activity holds a slot while it waits for a lock or for request budget. These limits keep slots for new Nodes and
// for Robot. What they turn away waits on its workflow's timer, which costs nothing.

/** The worker's. Each running activity sends heartbeats, which an embedded Temporal must keep up with. */
export const ACTIVITY_SLOTS = 600;
/** How many of those may go to work other than a new Node, Robot or the sweep. */
export const ORDINARY_SLOTS = 400;
/** How many of those may wait for a lock: a full network's routes, and as many targets. */
export const MAX_QUEUED = 200;

/** The work was not begun, and should be asked for again at the date `retryAt`. */
export class NoRoom extends Error {
  readonly reason: string = 'Queued';

  constructor(
    message: string,
    readonly retryAt: number,
  ) {
    super(message);
  }
}

/** See hetzner/shares.ts. */
export class ShareSpent extends NoRoom {
  override readonly reason = 'RequestShareSpent';

  constructor(hourlyLimit: number, retryAt: number) {
    super(
      `This object has used up its share of the project's ${hourlyLimit} requests an hour, so its changes are slowed down. Run "lotse history" to see what keeps changing, such as a pod that moves between Nodes`,
      retryAt,
    );
  }
}
