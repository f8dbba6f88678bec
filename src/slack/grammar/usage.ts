export interface Usage {
  verb: string;
  syntax: string;
  description: string;
}

export const USAGE: Usage[] = [
  {
    verb: "plan",
    syntax:
      "/tf plan REPO[@BRANCH | #PR] [DIR | GLOB ...] [--all] [-w WORKSPACE] [--target ADDRESS]... [--replace ADDRESS]... [--destroy]",
    description: "Plan the named roots, or those that the branch affects, and ask for approval.",
  },
  {
    verb: "lint",
    syntax: "/tf lint REPO[@BRANCH] [DIR] [--fix]",
    description: "Run the checks that need no plan; --fix pushes formatting and lock files.",
  },
  {
    verb: "output",
    syntax: "/tf output REPO DIR [NAME]",
    description: "Show a root's outputs, except the sensitive ones.",
  },
  {
    verb: "roots",
    syntax: "/tf roots REPO[@BRANCH]",
    description: "List the roots, with engine, version, last apply and hold.",
  },
  {
    verb: "drift",
    syntax: "/tf drift REPO [DIR | GLOB]",
    description: "Check now whether the infrastructure matches the default branch.",
  },
  { verb: "status", syntax: "/tf status [RUN]", description: "Show the runs under way, or one run." },
  { verb: "cancel", syntax: "/tf cancel RUN", description: "Stop a run." },
  { verb: "locks", syntax: "/tf locks [REPO]", description: "Show who is applying or holding which root." },
  { verb: "history", syntax: "/tf history REPO [DIR]", description: "Show who applied what, and when." },
  {
    verb: "lock",
    syntax: "/tf lock REPO DIR [REASON]",
    description: "Keep others from applying a root until it is unlocked.",
  },
  { verb: "unlock", syntax: "/tf unlock REPO DIR", description: "End a hold, as its holder or an admin." },
  { verb: "help", syntax: "/tf help", description: "Show these commands." },
  { verb: "form", syntax: "/tf", description: "Open a form to pick a repository, a branch and roots." },
];
