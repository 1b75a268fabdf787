// Every kernel is a class with the same three members:
//   kPerItem         how many of the launch's `count` things make one item of work
//   Kernel(args, arena)   lays out one team's scratch memory, touching none of it
//   run(team, item)  does one item, with a result that depends on nothing else
// A team shares one kernel object, so its members change only inside team.once.
// "team.h" is the target's: cpu/team.h or cuda/team.h.
#pragma once

#include "kernels/calibration.h"
#include "kernels/gaussian.h"
#include "kernels/gram.h"
#include "kernels/logistic.h"
#include "kernels/philox.h"
#include "kernels/sampler.h"
#include "kernels/shrinkage.h"
#include "kernels/topk.h"
