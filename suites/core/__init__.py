"""What the jobs share: subjects, probes, tolerance, mistakes, replay and shrinking."""
