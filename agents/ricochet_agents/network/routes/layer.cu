// The shortest-path layer on an NVIDIA GPU. paths.py and layer.py explain the terms, and gpu.py defines the
// names in capitals. A thread keeps to one channel.

struct bfloat16 {
  unsigned short bits;
  operator float() const { return __uint_as_float(unsigned(bits) << 16); }
  void operator=(float number) {
    unsigned all = __float_as_uint(number);
    bits = (all + 0x7fff + (all >> 16 & 1)) >> 16;  // To the nearest, and a tie to the even one.
  }
};

// The entries where a slide sets off and where it stops. Both are 0 for no slide.
struct alignas(4) Slide {
  unsigned short first, last;
};

// Each begins with (puzzles, robots). In the backward pass the names with `d_` are the gradients.
struct Arrays {
  const unsigned short *cell, *ahead;
  const long long *used, *start;
  const bool* finishes;
  const long long* goal;
  const REAL* prices;
  const float* passages;
  float* found;   // (KINDS, cells, CHANNELS)
  Slide* slides;  // Likewise: the slide that gives each cost.
  REAL* heard;
  float* best;
  const REAL* d_heard;
  const float* d_best;
  float* d_found;
  REAL* d_prices;
  float* d_passages;
  long long cells, entries;
};

constexpr int TEAMS = THREADS / CHANNELS, NOBODY = ROBOTS, OWN = 2, HEARD = 5;

extern __shared__ float room[];

struct Entry {
  unsigned cell : 12, ahead : 12, stands : 8;  // Which other robot stands on the cell, or NOBODY.
};

struct Cheapest {
  float cost = NEVER;
  Slide slide = {0, 0};
  void offer(float other, int first, int last) {
    if (other < cost) cost = other, slide = {(unsigned short)first, (unsigned short)last};
  }
};

// One robot's lanes, in a block of its own, with three tables (cells + 2, CHANNELS) in shared memory.
struct Walk {
  const long long row = blockIdx.x;
  const int channel = threadIdx.x % CHANNELS, team = threadIdx.x / CHANNELS;
  int cells, nowhere, used, start;
  float *tolls, *blocker, *from_start, *to_end;
  Entry* entries;

  Walk(const Arrays& a) : cells(a.cells), nowhere(a.cells + NOWHERE), used(a.used[row]), start(a.start[row]) {
    tolls = room + channel, blocker = tolls + (ROBOTS + 1) * CHANNELS;
    from_start = blocker + (cells + 2) * CHANNELS, to_end = from_start + (cells + 2) * CHANNELS;
    entries = (Entry*)(to_end - channel + (cells + 2) * CHANNELS);
    for (int entry = threadIdx.x; entry < used; entry += THREADS) {
      unsigned cell = a.cell[row * a.entries + entry], stands = NOBODY;
      for (int other = 0; other < ROBOTS; other++)
        if (other != row % ROBOTS && a.start[row - row % ROBOTS + other] == cell) stands = other;
      entries[entry] = {cell, a.ahead[row * a.entries + entry], stands};
    }
  }
  long long price(int cell, int which) const { return ((row * cells + cell) * 2 + which) * CHANNELS + channel; }
  long long place(int kind, int cell) const { return ((row * KINDS + kind) * cells + cell) * CHANNELS + channel; }
  long long passage(int other) const { return (row * ROBOTS + other) * CHANNELS + channel; }
  // Where a team's share of the entries begins: always at the head of a lane.
  int share(int of_team) const {
    int entry = of_team * used / TEAMS;
    while (entry > 0 && entries[entry - 1].cell != nowhere) entry--;
    return entry;
  }
};

float& at(float* table, int cell) { return table[cell * CHANNELS]; }

float bonus(int channel) { return channel < CHANNELS / 2 ? GOAL_BONUS : 0; }

float ending(const Arrays& a, const Walk& w, int cell) {
  float cost = fmaxf(fminf(a.prices[w.price(cell, 1)] * UNIT, NEVER / 2), -NEVER / 2);
  return w.start < 0 ? NEVER : cost - (a.finishes[w.row] && cell == a.goal[w.row / ROBOTS]) * bonus(w.channel);
}

// Bellman-Ford. Two teams may write one cell at once and the higher cost stay, but then another pass follows.
void settle(const Walk& w) {
  const int first = w.share(w.team), end = w.share(w.team + 1);
  for (bool ends = true, starts = true; ends || starts;) {
    bool fell = false;
    float sliding = NEVER;
    for (int entry = first; ends && entry < end; entry++) {
      const Entry e = w.entries[entry];
      const float before = at(w.to_end, e.cell);
      if (e.cell != w.nowhere && sliding + 1 < before) at(w.to_end, e.cell) = sliding + 1, fell = true;
      sliding = at(w.tolls, e.stands) + fminf(at(w.blocker, e.ahead) + before, sliding);
      if (e.cell == w.nowhere) sliding = NEVER;
    }
    ends = __syncthreads_or(fell), fell = false;
    for (int entry = end - 1; starts && entry >= first; entry--) {
      const Entry e = w.entries[entry];
      const float before = at(w.from_start, e.cell);
      sliding = e.cell == w.nowhere ? NEVER : sliding + at(w.tolls, e.stands);
      const float stopping = sliding + at(w.blocker, e.ahead);
      if (stopping < before) at(w.from_start, e.cell) = stopping, fell = true;
      sliding = fminf(before + 1, sliding);
    }
    starts = __syncthreads_or(fell);
  }
}

// Offer the best slides of each kind that an entry's lane has for its cell.
void offer_slides(const Walk& w, int entry, Cheapest (&best)[KINDS]) {
  Cheapest so_far, onward;
  const Entry here = w.entries[entry], behind = w.entries[entry + 1];
  if (behind.cell != w.nowhere) {
    float toll = at(w.tolls, behind.stands);
    for (int first = entry + 2; w.entries[first].cell != w.nowhere; first++) {
      const Entry e = w.entries[first];
      so_far.offer(at(w.from_start, e.cell) + 1 + toll, first, entry);
      toll += at(w.tolls, e.stands);
    }
    if (behind.ahead == here.cell)
      best[WITH_BLOCKER].offer(so_far.cost + at(w.to_end, behind.cell), so_far.slide.first, entry + 1);
    so_far.offer(at(w.from_start, behind.cell) + 1, entry + 1, entry);
  }
  float toll = 0;
  for (int last = entry - 1; last >= 0 && w.entries[last].cell != w.nowhere; last--) {
    const Entry e = w.entries[last];
    toll += at(w.tolls, e.stands);
    onward.offer(toll + at(w.blocker, e.ahead) + at(w.to_end, e.cell), entry, last);
  }
  const int first = so_far.slide.first, last = onward.slide.last;
  best[FROM_START].offer(so_far.cost + at(w.tolls, here.stands) + at(w.blocker, here.ahead), first, entry);
  best[TO_END].offer(onward.cost + 1, entry, last);
  best[THROUGH].offer(so_far.cost + onward.cost, first, last);
}

extern "C" __global__ void __launch_bounds__(THREADS) find_paths(Arrays a) {
  const Walk w(a);
  // A cell has an entry for each direction at most. They are listed 16 bits apiece, each plus 1.
  unsigned long long* listed = (unsigned long long*)(w.entries + a.entries);
  for (int other = w.team; other <= ROBOTS; other += TEAMS)
    at(w.tolls, other) = other == NOBODY ? 0 : a.passages[w.passage(other)];
  for (int cell = w.team; cell < w.cells + 2; cell += TEAMS) {
    const bool real = cell < w.cells;
    at(w.blocker, cell) = real ? fmaxf(a.prices[w.price(cell, 0)] * UNIT, 0) : (cell == w.nowhere) * NEVER;
    at(w.from_start, cell) = cell == w.start ? 0 : NEVER;
    at(w.to_end, cell) = real ? ending(a, w, cell) : NEVER;
    if (real && w.channel == 0) listed[cell] = 0;
  }
  __syncthreads();
  for (int entry = threadIdx.x; entry < w.used; entry += THREADS) {
    const int cell = w.entries[entry].cell;
    for (unsigned long long seen = 0, expected = 1; cell != w.nowhere && seen != expected;)
      expected = seen, seen = atomicCAS(listed + cell, expected, expected << 16 | (entry + 1));
  }
  settle(w);
  for (int cell = w.team; cell < w.cells; cell += TEAMS) {
    Cheapest best[KINDS];
    best[FROM_START].cost = cell == w.start ? 0 : NEVER;
    best[TO_END].cost = ending(a, w, cell);
    for (unsigned long long rest = listed[cell]; rest; rest >>= 16) offer_slides(w, (rest & 0xffff) - 1, best);
    for (int kind = 0; kind < KINDS; kind++)
      a.found[w.place(kind, cell)] = best[kind].cost, a.slides[w.place(kind, cell)] = best[kind].slide;
  }
}

// Pass a slide's gradient to the robots that it slides over, but for one pass over the cell `except`.
void pay_tolls(const Walk& w, Slide slide, float gradient, int except = -1) {
  for (int entry = slide.last; entry < slide.first; entry++) {
    const Entry e = w.entries[entry];
    if (e.cell == except) except = -1;
    else if (e.stands != NOBODY) atomicAdd(&at(w.tolls, e.stands), gradient);
  }
}

void pay_blocker(const Walk& w, Slide slide, float gradient) {
  const int ahead = w.entries[slide.last].ahead;
  if (ahead < w.cells) atomicAdd(&at(w.blocker, ahead), gradient);
}

// Here the tables hold gradients. Each moves on along its slide until it is where its way begins or ends.
extern "C" __global__ void __launch_bounds__(THREADS) trace_paths(Arrays a) {
  const Walk w(a);
  for (int other = w.team; other < ROBOTS; other += TEAMS) at(w.tolls, other) = 0;
  for (int cell = w.team; cell < w.cells; cell += TEAMS) {
    at(w.blocker, cell) = 0;
    at(w.from_start, cell) = a.d_found[w.place(FROM_START, cell)];
    at(w.to_end, cell) = a.d_found[w.place(TO_END, cell)];
  }
  __syncthreads();
  for (int cell = w.team; cell < w.cells; cell += TEAMS)
    for (int kind = WITH_BLOCKER; kind <= THROUGH; kind++) {
      const float gradient = a.d_found[w.place(kind, cell)];
      const Slide slide = a.slides[w.place(kind, cell)];
      if (gradient == 0 || slide.first == 0) continue;
      pay_tolls(w, slide, gradient, kind == THROUGH ? cell : -1);
      if (kind == THROUGH) pay_blocker(w, slide, gradient);
      atomicAdd(&at(w.from_start, w.entries[slide.first].cell), gradient);
      atomicAdd(&at(w.to_end, w.entries[slide.last].cell), gradient);
    }
  bool moved = true;
  for (int moves = 0; __syncthreads_or(moved) && moves < w.cells; moves++) {
    moved = false;
    for (int cell = w.team; cell < w.cells; cell += TEAMS)
      for (int kind = FROM_START; kind <= TO_END; kind++) {
        float* table = kind == TO_END ? w.to_end : w.from_start;
        if (at(table, cell) == 0) continue;
        const Slide slide = a.slides[w.place(kind, cell)];
        if (slide.first == 0) continue;
        const float gradient = atomicExch(&at(table, cell), 0.f);
        pay_tolls(w, slide, gradient), pay_blocker(w, slide, gradient);
        atomicAdd(&at(table, w.entries[kind == TO_END ? slide.last : slide.first].cell), gradient);
        moved = true;
      }
  }
  for (int cell = w.team; cell < w.cells; cell += TEAMS) {
    a.d_prices[w.price(cell, 0)] = a.prices[w.price(cell, 0)] > 0 ? at(w.blocker, cell) * UNIT : 0;
    a.d_prices[w.price(cell, 1)] = at(w.to_end, cell) * UNIT;
  }
  for (int other = w.team; other < ROBOTS; other += TEAMS) a.d_passages[w.passage(other)] = at(w.tolls, other);
}

// All the robots of one puzzle, in a block of their own.
struct Talk {
  const long long row = (long long)blockIdx.x * ROBOTS;
  const int channel = threadIdx.x % CHANNELS, team = threadIdx.x / CHANNELS;
  int cells, leader = 0;
  float least = NEVER;  // Of the finishers' best ways. Their costs are counted from it.
  bool finishes[ROBOTS];

  Talk(const Arrays& a) : cells(a.cells) {
    for (int robot = 0; robot < ROBOTS; robot++)
      if ((finishes[robot] = a.finishes[row + robot]) && best(a, robot) < least)
        least = best(a, robot), leader = robot;
  }
  long long place(int robot, int kind, int cell) const {
    return (((row + robot) * KINDS + kind) * cells + cell) * CHANNELS + channel;
  }
  float best(const Arrays& a, int robot) const {
    return a.start[row + robot] < 0 ? 0 : a.found[place(robot, TO_END, a.start[row + robot])];
  }
  // Call `use(place in heard, cost, speaker, kind)` for all that is heard on a cell. A cost that is cut off
  // has no speaker.
  template <class Use>
  void listen(const Arrays& a, int cell, Use use) const {
    float costs[ROBOTS][KINDS];
    for (int robot = 0; robot < ROBOTS; robot++)
      for (int kind = 0; kind < KINDS; kind++)
        costs[robot][kind] = a.found[place(robot, kind, cell)] - (finishes[robot] && kind >= TO_END ? least : 0);
#pragma unroll
    for (int each = 0; each < ROBOTS * HEARD; each++) {
      const int robot = each / HEARD, index = each % HEARD, kind = index < OWN ? index : index - 1 - (index == OWN);
      int speaker = NOBODY;
      float cost = FAR;
      for (int other = 0; other < ROBOTS; other++)
        if ((other == robot) == (index < OWN) && costs[other][kind] < cost) cost = costs[other][kind], speaker = other;
      const long long place = (((row + robot) * cells + cell) * HEARD + index) * CHANNELS + channel;
      use(place, fmaxf(cost, -FAR), cost < -FAR ? NOBODY : speaker, kind);
    }
  }
};

extern "C" __global__ void __launch_bounds__(THREADS) hear(Arrays a) {
  const Talk t(a);
  for (int robot = t.team; robot < ROBOTS; robot += TEAMS)
    a.best[(t.row + robot) * CHANNELS + t.channel] = t.best(a, robot) + a.finishes[t.row + robot] * bonus(t.channel);
  for (int cell = t.team; cell < t.cells; cell += TEAMS)
    t.listen(a, cell, [&](long long place, float cost, int, int) { a.heard[place] = cost / UNIT; });
}

extern "C" __global__ void __launch_bounds__(THREADS) gather_gradients(Arrays a) {
  const Talk t(a);
  float shift = 0;
  for (int cell = t.team; cell < t.cells; cell += TEAMS) {
    float gradients[ROBOTS][KINDS] = {};
    t.listen(a, cell, [&](long long place, float, int speaker, int kind) {
      const float gradient = a.d_heard[place] / UNIT;
      for (int robot = 0; robot < ROBOTS; robot++) gradients[robot][kind] += robot == speaker ? gradient : 0;
    });
    for (int robot = 0; robot < ROBOTS; robot++)
      for (int kind = 0; kind < KINDS; kind++) {
        a.d_found[t.place(robot, kind, cell)] = gradients[robot][kind];
        shift += t.finishes[robot] && kind >= TO_END ? gradients[robot][kind] : 0;
      }
  }
  room[threadIdx.x] = shift;
  __syncthreads();
  for (int robot = t.team; robot < ROBOTS; robot += TEAMS) {
    float gradient = a.d_best[(t.row + robot) * CHANNELS + t.channel];
    for (int team = 0; robot == t.leader && team < TEAMS; team++) gradient -= room[team * CHANNELS + t.channel];
    if (a.start[t.row + robot] >= 0) a.d_found[t.place(robot, TO_END, a.start[t.row + robot])] += gradient;
  }
}
