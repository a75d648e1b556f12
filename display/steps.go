package display

// A clock gives each point of one run its x. A series either counts its own steps, as a
// training loss does, or lands on the latest step of the series that counted last, as a
// validation loss does.
//
// A series counts once it gets two points with no step between. Its first point cannot
// tell, so that is placed as if it followed, and is moved when the second arrives.
type clock struct {
	leader *counter // the series that took the last step
	ticks  int      // the steps of all series
	points int
}

// A counter is what a clock knows of a series.
type counter struct {
	n     int
	x     float64 // of the last point
	tick  int     // the clock's ticks after the last point
	first int     // the clock's points at the first point
	given bool    // the last point brought its own x

	// start is the x that the first point turns out to have, if it was placed wrongly.
	start *float64

	leader   *counter // the series that it last landed on
	leaderAt int      // the points that that had then

	counts  bool // it has counted from its start
	stepped bool // it has counted at some time
	since   int  // the clock's ticks when it was found to count
}

// A step is the place of a point.
type step struct {
	x   float64
	gap int // the steps since the series' last point, at least 1
}

// place finds the x of the next point of s, unless one is given.
func (c *clock) place(s *counter, given *float64) (at step) {
	if c.points++; s.n == 0 {
		s.first = c.points
	}
	lead, movable := c.leader, s.n == 1 && !s.given
	doubled := s.n > 0 && s.tick == c.ticks
	if doubled && s.n == 1 {
		s.counts, s.since = true, c.ticks
	}
	at.gap = 1
	if lead == nil || lead == s || s.counts || doubled || s.stepped && s.n > 1 && lead.x <= s.x {
		if movable && lead != s {
			s.start, s.x = new(1.0), 1
			if lead.n == 1 && !lead.given { // it came before any training
				lead.start, lead.x = new(0.0), 0
			}
		}
		at.x, s.stepped, c.leader = s.x+1, s.n > 0, s
		c.ticks++
	} else {
		if movable && lead.counts && lead.since == s.tick && !lead.given { // it landed on the run before its own
			if s.start = new(0.0); lead.first < s.first {
				*s.start = 1
			}
		}
		if s.leader != lead { // it is in a new run, before or after that one's first step
			if s.leader, s.leaderAt = lead, 0; s.n == 1 && lead.first < s.first {
				s.leaderAt = 1
			}
		}
		if at.x = lead.x; s.n > 0 {
			at.gap = max(1, lead.n-s.leaderAt)
		}
		s.leaderAt = lead.n
	}
	if given != nil {
		at.x = *given
	}
	s.n, s.x, s.tick, s.given = s.n+1, at.x, c.ticks, given != nil
	return at
}
