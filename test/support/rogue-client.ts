// A client of a test's own Temporal that poses as a workflow, and so can run Lotse's activities with any input.
import type { Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { Report } from '../../activities/report.js';
import { TASK_QUEUE } from '../../lib/workflow-ids.js';

const SCHEDULE_ACTIVITY_TASK = 1;

/** Takes the place of the workflow with this ID. The function that it returns runs one activity, and gives its report. */
export async function poseAs(client: Client, workflowId: string) {
  const [namespace, service, taskQueue] = ['default', client.workflowService, `rogue ${workflowId}`];
  await client.workflow.start('rogue', { workflowId, taskQueue, workflowIdConflictPolicy: 'TERMINATE_EXISTING' });
  const poll = () => service.pollWorkflowTaskQueue({ namespace, taskQueue: { name: taskQueue } });
  const nextTask = () => client.withDeadline(Date.now() + 40_000, poll);
  const decode = (payloads?: Payload[] | null) =>
    payloads?.[0] && defaultPayloadConverter.fromPayload<Report>(payloads[0]);
  let task = await nextTask();
  let count = 0;

  return async (name: string, input: unknown): Promise<Report | undefined> => {
    const scheduleActivityTaskCommandAttributes = {
      activityId: String(++count),
      activityType: { name },
      taskQueue: { name: TASK_QUEUE },
      input: { payloads: [defaultPayloadConverter.toPayload(input)] },
      startToCloseTimeout: { seconds: 30 as never },
      retryPolicy: { maximumAttempts: 1 },
    };
    let commands = [{ commandType: SCHEDULE_ACTIVITY_TASK, scheduleActivityTaskCommandAttributes }];
    // A signal from Lotse brings a workflow task too.
    for (;;) {
      await service.respondWorkflowTaskCompleted({ namespace, taskToken: task.taskToken, commands });
      commands = [];
      task = await nextTask();
      const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
      const ends = events!.filter(
        (one) => one.activityTaskCompletedEventAttributes ?? one.activityTaskFailedEventAttributes,
      );
      const end = ends[count - 1];
      if (!end) continue;
      const failure = end.activityTaskFailedEventAttributes?.failure?.applicationFailureInfo;
      return decode((end.activityTaskCompletedEventAttributes?.result ?? failure?.details)?.payloads);
    }
  };
}
