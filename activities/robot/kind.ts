import { ApplicationFailure } from '@temporalio/activity';
import type { Kind } from '../kind.js';
import { emptyReport, type Report } from '../report.js';
import { syncRobot, type RobotReport, type RobotRequest } from './sync.js';

export const robotKind: Kind<{
  syncRobot: (request: RobotRequest) => Promise<RobotReport>;
  callRobot: (request: { ticket?: string }) => Promise<Report>;
}> = {
  type: 'robot',
  summary: "Makes the calls to Robot, within Robot's limits.",
  isEnabled: ({ robot, controllers }) => robot !== undefined && controllers.observe?.callsRobot !== false,
  activities: (context, runner) => ({
    syncRobot: runner.reporting((request, task) => syncRobot(context, request, task)),
    // A call that Robot refused or did not answer is a failed activity, with Robot's code as its type.
    callRobot: runner.plain(async ({ ticket = '' }, task) => {
      const failure = await task.waitFor('Robot', async () => context.robotCaller?.tickets.redeem(ticket));
      if (failure) throw ApplicationFailure.nonRetryable(failure.message, failure.code);
      return emptyReport();
    }),
  }),
};
