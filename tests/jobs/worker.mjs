// A whole worker, as docs/reference/worker-protocol.md describes one. `node worker.mjs URL`; Node 20 needs --experimental-websocket.
import { appendFileSync } from "node:fs";
import { randomUUID } from "node:crypto";

const [url, SLOTS, id] = [process.argv[2], 8, randomUUID()];
const headers = { Authorization: `Bearer ${process.env.FOREBAY_API_TOKEN}` };
const runs = new Map(); // each run's `finish` message, or null while it is running
let socket, isWelcome, isTaking, knownFree, heardAt;

async function handle(job) {
  const note = (event) => appendFileSync(`${process.env.FOLDER}/events`, JSON.stringify({ event, n: job.data.n }) + "\n");
  note("start");
  if (!("one" in (await call(job, "steps")).steps)) {
    note("step");
    await call(job, "steps", { name: "one", result: 1 });
  }
  await call(job, "submissions", { form: "contact", key: "mail", data: job.data });
  if (job.data.fails && job.attempt === 1) throw new RangeError("not yet");
  return { doubled: job.data.n * 2 };
}

async function call(job, path, body) {
  for (;;) {
    const options = { headers, method: body ? "POST" : "GET", body: JSON.stringify(body) };
    const reply = await fetch(`${url}/v1/runs/${job.run}/${path}`, options).catch(() => null);
    if (reply?.ok) return reply.json();
    if (reply?.status < 500) throw new Error(await reply.text());
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
}

const send = (...messages) => isWelcome && socket.send(JSON.stringify(messages));

function take() {
  const free = SLOTS - [...runs.values()].filter((report) => !report).length;
  if (isTaking || free === knownFree) return;
  [isTaking, knownFree] = [true, free];
  send({ type: "take", count: free });
}

async function run(job) {
  runs.set(job.run, null);
  const outcome = await handle(job).then(
    (result) => ({ outcome: "done", result }),
    (error) => ({ outcome: "failed", error: error.name, traceback: error.stack }),
  );
  if (runs.has(job.run)) send(runs.set(job.run, { type: "finish", run: job.run, ...outcome }).get(job.run));
  take();
}

function receive(message) {
  if (message.type === "welcome") {
    [isWelcome, isTaking, knownFree] = [true, false, null];
    send(...[...runs.values()].filter(Boolean));
  } else if (message.type === "jobs") {
    [isTaking, knownFree] = [false, knownFree - message.jobs.length];
    message.jobs.forEach(run);
  } else if (message.type === "wake" && !isTaking) knownFree = null;
  else if (message.type === "release") message.runs.forEach((each) => runs.delete(each));
}

function connect(connection) {
  const mine = (socket = new WebSocket(`${url.replace("http", "ws")}/v1/jobs/work/worker`, { headers }));
  [isWelcome, heardAt] = [false, Date.now()];
  mine.onopen = () => mine.send(JSON.stringify([{ type: "hello", worker: id, connection, runs: [...runs.keys()] }]));
  mine.onmessage = ({ data }) => {
    heardAt = Date.now();
    JSON.parse(data).forEach(receive);
    take();
  };
  const heartbeat = setInterval(() => {
    if (mine.readyState <= WebSocket.OPEN && Date.now() - heardAt < 5000) return send();
    clearInterval(heartbeat);
    mine.onopen = mine.onmessage = null;
    mine.close();
    connect(connection + 1);
  }, 1000);
}

connect(1);
